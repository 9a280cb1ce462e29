package testnet

import (
	"reflect"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
)

// forget takes a stopped machine out of mocknet's tables, for which it has no method.
// They would keep every host, and the node that ran on it, and so hide a real leak.
func (m *Mock) forget(machine *Machine) {
	id, err := peer.IDFromPrivateKey(machine.key)
	m.check(err)
	isGone := func(key, _ reflect.Value) bool { return key.Interface() == id }
	for _, table := range []string{"nets", "hosts", "links"} {
		prune(m.net, table, isGone)
	}
	for _, network := range m.net.Nets() {
		for _, table := range []string{"connsByLink", "connsByPeer"} {
			prune(network, table, func(_, conns reflect.Value) bool { return conns.Len() == 0 })
		}
	}
}

// prune deletes from an unexported map, and the maps in it, of a struct that embeds its lock.
func prune(owner any, name string, doomed func(key, value reflect.Value) bool) {
	lock := owner.(sync.Locker)
	lock.Lock()
	defer lock.Unlock()
	field := reflect.ValueOf(owner).Elem().FieldByName(name)
	pruneMap(reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem(), doomed)
}

func pruneMap(table reflect.Value, doomed func(key, value reflect.Value) bool) {
	for key, value := range table.Seq2() {
		if doomed(key, value) {
			table.SetMapIndex(key, reflect.Value{})
		} else if value.Kind() == reflect.Map && value.Type().Elem().Kind() == reflect.Map {
			pruneMap(value, doomed)
		}
	}
}
