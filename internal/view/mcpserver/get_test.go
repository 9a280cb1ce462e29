package mcpserver_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func TestGetDoesNotGuessAmongPublishers(t *testing.T) {
	first := testnet.Start(t, node.Config{})
	second := testnet.Start(t, node.Config{}, first)
	theirs := testnet.Descriptor("shared/id", skill.API, skill.Public)
	theirs.Description = "Something else altogether."
	theirs.Inputs = []skill.Parameter{{Name: "n", Type: "integer", Default: jsontext.Value("9007199254740993")}}
	testnet.PublishIDs(t, first, theirs.ID)
	testnet.Publish(t, second, theirs)
	testnet.AwaitAll(t, []*node.Node{first}, theirs.ID, theirs.ID)
	a := connect(t, first)

	if found := a.call("find_skills", nil); len(found.Skills) != 2 {
		t.Errorf("got %+v, want different skills with one id kept apart", found.Skills)
	}
	mentions(t, a.refusal("get_skill", args{"id": theirs.ID}), first.PeerID(), second.PeerID())
	mentions(t, a.refusal("get_skill", args{"id": theirs.ID, "publisher": "nobody"}), "nobody", "find_skills")
	got := a.call("get_skill", args{"id": theirs.ID, "publisher": second.PeerID()})
	if !bytes.Equal(got.Descriptor, theirs.JSON()) || got.Abridged {
		t.Errorf("got %s, want %s", got.Descriptor, theirs.JSON())
	}
}

func TestALinkGivesItsURL(t *testing.T) {
	entry := testnet.Descriptor("linked", skill.API, skill.Public).Entry()
	entry.DescriptorURL = "https://skills.invalid/linked.json"
	n := testnet.Start(t, node.Config{})
	testnet.Publish(t, n, &skill.Index{Protocol: skill.Protocol{Version: "1.0.0"}, Provider: skill.Provider{Name: "P"}, Skills: []skill.Entry{entry}})

	got := connect(t, n).call("get_skill", args{"id": entry.ID})
	if got.Descriptor != nil || got.DescriptorURL != entry.DescriptorURL {
		t.Errorf("got %+v, want the URL alone", got)
	}
	mentions(t, got.Notice, "does not carry")
}

func TestAHugeDescriptorIsAbridged(t *testing.T) {
	huge := strings.Repeat("x", 500_000)
	hugeSchema := jsontext.Value(`{"const":"` + huge + `"}`)
	n := testnet.Start(t, node.Config{})
	a := connect(t, n)

	for leftOut, grow := range map[string]func(*skill.Descriptor){
		"the ends of long descriptions": func(d *skill.Descriptor) { d.Inputs[0].Description = huge },
		"the output schema":             func(d *skill.Descriptor) { d.Output.Schema = hugeSchema },
		"the schemas and defaults": func(d *skill.Descriptor) {
			d.Inputs = append(d.Inputs, skill.Parameter{Name: "big", Type: "string", Schema: hugeSchema})
		},
		"optional inputs": func(d *skill.Descriptor) {
			for i := range 2000 {
				d.Inputs = append(d.Inputs, skill.Parameter{Name: fmt.Sprint("option", i), Type: "string"})
			}
		},
		"all of it": func(d *skill.Descriptor) { d.Inputs[0].Name = huge },
	} {
		d := testnet.Descriptor("huge", skill.API, skill.Public)
		d.Inputs = []skill.Parameter{{Name: "text", Type: "string", Required: true, Schema: jsontext.Value(`{"maxLength":9}`)}}
		grow(d)
		testnet.Publish(t, n, d)

		got := a.call("get_skill", args{"id": d.ID})
		if !got.Abridged || got.size > maxResultBytes {
			t.Errorf("without %s: abridged %v, in %d bytes", leftOut, got.Abridged, got.size)
		}
		mentions(t, got.Notice, "Left out: "+leftOut)
		if leftOut == "all of it" {
			if got.Descriptor != nil {
				t.Errorf("got %.200s, want no descriptor", got.Descriptor)
			}
			continue
		}
		short, err := skill.ParseDescriptor(got.Descriptor)
		if err != nil {
			t.Fatal(err)
		}
		if short.Endpoint.URL != d.Endpoint.URL || !bytes.Equal(short.Inputs[0].Schema, d.Inputs[0].Schema) {
			t.Errorf("without %s, it lost its endpoint or its required input's schema: %.500s", leftOut, got.Descriptor)
		}
	}
}
