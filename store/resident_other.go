//go:build !linux

package store

import bolt "go.etcd.io/bbolt"

func unmapPages(*bolt.Tx) error { return nil }
