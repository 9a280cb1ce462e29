package mcpclient

func newBlock() block { return heapBlock() }
