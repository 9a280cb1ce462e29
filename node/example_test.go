package node_test

import (
	"context"
	"fmt"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
)

// fixedSource has skills that never change. One that
// does change calls report from Follow, each time with all that it has.
type fixedSource struct{ json string }

func (fixedSource) Name() string { return "the built-in skills" }

func (s fixedSource) Load() (source.Snapshot, error) {
	skills, err := source.Parse([]byte(s.json))
	return source.Snapshot{Skills: skills}, err
}

func (fixedSource) Follow(context.Context, func(source.Snapshot)) {}

func ExampleConfig_sources() {
	n, err := node.Start(node.Config{Sources: []source.Source{fixedSource{`{
		"protocol": {"version": "1.0.0"}, "provider": {"name": "Example"},
		"skills": [{
			"id": "com.example.tides-v1", "name": "Tides", "description": "Tide tables.", "version": "1.0.0",
			"capability_type": "api", "access": "public", "descriptor_url": "https://example.com/tides.json"
		}]
	}`}}})
	if err != nil {
		panic(err)
	}
	defer n.Close()

	s, err := n.Get(node.Ref{ID: "com.example.tides-v1"})
	fmt.Println(s.Name, err)
	// Output: Tides <nil>
}
