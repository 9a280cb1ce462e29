//go:build unix

package mcpclient

import "syscall"

// newBlock maps memory, since the collector would give it back too late.
func newBlock() block {
	memory, err := syscall.Mmap(-1, 0, blockSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return heapBlock()
	}
	return block{memory: memory, free: func() { _ = syscall.Munmap(memory) }} // it fails only for what is not mapped
}
