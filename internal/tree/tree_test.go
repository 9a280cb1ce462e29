package tree

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/skill"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func keyFrom(t testing.TB, seed byte) crypto.PrivKey {
	key, _, err := crypto.GenerateEd25519Key(bytes.NewReader(bytes.Repeat([]byte{seed}, 32)))
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func record(id string, descriptionSize int) *Record {
	return &Record{
		Entry: skill.Entry{
			ID: id, Name: "Name", CapabilityType: skill.API, Access: skill.Public, Version: "1.0.0",
			Description: strings.Repeat("d", descriptionSize),
		},
		Edition: skill.BaseEdition, Descriptor: Sum([]byte(id)), DescriptorSize: len(id),
	}
}

func sign(t testing.TB, pages map[skill.Type][]Hash) *Head {
	head, err := Sign(keyFrom(t, 1), Claims{Name: "Example", Sequence: 7, IssuedAt: noon, ExpiresAt: noon.Add(time.Hour), Pages: pages})
	if err != nil {
		t.Fatal(err)
	}
	return head
}

// The bytes are stored in caches and specified in docs/reference/protocol.md, so they must never change.
func TestFormatVector(t *testing.T) {
	var b Builder
	b.Add(record("a", 1))
	hashes, pages := b.Pages()
	manual := testkit.ReadDoc(t, "docs/reference/protocol.md")
	for name, data := range map[string][]byte{"page": pages[hashes[skill.API][0]].Bytes, "head": sign(t, hashes).Bytes} {
		if !strings.Contains(strings.Join(strings.Fields(manual), ""), hex.EncodeToString(data)) {
			t.Errorf("the manual does not have this %s: %x", name, data)
		}
	}
}

func TestPagesDependOnTheRecordsAlone(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		var edited Builder
		model := map[string]*Record{}
		for range rapid.IntRange(1, 80).Draw(t, "steps") {
			id := fmt.Sprint(rapid.IntRange(0, 30).Draw(t, "id"))
			if old := model[id]; old != nil {
				edited.Remove(old)
				delete(model, id)
			}
			if size := rapid.SampledFrom([]int{0, 10, 9000, 30000}).Draw(t, "size"); size > 0 {
				model[id] = record(id, size)
				model[id].CapabilityType = rapid.SampledFrom(skill.Types()[:2]).Draw(t, "type")
				model[id].Access = rapid.SampledFrom([]skill.Access{skill.Public, skill.Private}).Draw(t, "access")
				edited.Add(model[id])
			}
			edited.Pages()
		}
		var fresh Builder
		maps.DeleteFunc(model, func(_ string, r *Record) bool { return r.Access == skill.Private })
		for _, r := range model {
			fresh.Add(r)
		}
		got, pages := edited.Pages()
		if want, _ := fresh.Pages(); !reflect.DeepEqual(got, want) {
			t.Fatal("history, or a private record, changed the pages")
		}
		for _, page := range pages {
			read, err := DecodePage(page.Bytes)
			if err != nil || read.Size != page.Size || !slices.EqualFunc(read.Records, page.Records, (*Record).Equal) {
				t.Fatalf("a page does not read back: %v", err)
			}
			for _, r := range read.Records {
				delete(model, r.ID)
			}
		}
		if len(model) > 0 {
			t.Fatalf("%d records are on no page", len(model))
		}
	})
}

func TestTheLargestPublisherFitsInAHead(t *testing.T) {
	testkit.Slow(t)
	for _, entrySize := range []int{600, 12_300, 24_600} { // the last two leave pages half empty
		var b Builder
		var size Size
		for i := 0; ; i++ {
			r := record(fmt.Sprint(i), entrySize)
			r.CapabilityType = skill.Types()[i%4]
			if size = size.Plus(r.Size()); size.Check() != nil {
				break
			}
			b.Add(r)
		}
		hashes, pages := b.Pages()
		if _, err := Assemble(sign(t, hashes), pages); err != nil {
			t.Errorf("entries of %d bytes: %v", entrySize, err)
		}
	}
}

func TestOneEditMovesOnePage(t *testing.T) {
	var b Builder
	for i := range 5000 {
		b.Add(record(fmt.Sprint(i), 100))
	}
	edited := record("edited", 100)
	b.Add(edited)
	_, before := b.Pages()
	b.Remove(edited)
	b.Add(record("edited", 101))
	_, after := b.Pages()
	maps.DeleteFunc(after, func(hash Hash, _ *Page) bool { return before[hash] != nil })
	if len(after) != 1 || len(before) < 10 {
		t.Errorf("%d of %d pages moved", len(after), len(before))
	}
}

func TestAnyChangeToAHeadIsRefused(t *testing.T) {
	head := sign(t, map[skill.Type][]Hash{skill.API: {Sum(nil)}})
	if read, err := DecodeHead(head.Bytes); err != nil || read.Version != head.Version || !reflect.DeepEqual(read.Claims, head.Claims) {
		t.Fatalf("the head reads back as %+v, %v", read, err)
	}
	for i := range head.Bytes {
		changed := bytes.Clone(head.Bytes)
		changed[i] ^= 1
		if _, err := DecodeHead(changed); !errors.Is(err, ErrForged) {
			t.Errorf("with byte %d changed: %v", i, err)
		}
	}
}

func TestSignedHeadsAreStillChecked(t *testing.T) {
	genuine := sign(t, nil)
	resign := func(seed byte, edit func(*payload)) (*Head, error) {
		var e envelope
		var p payload
		if codec.Unmarshal(genuine.Bytes, &e) != nil || codec.Unmarshal(e.Payload, &p) != nil {
			t.Fatal("the genuine head does not decode")
		}
		edit(&p)
		key := keyFrom(t, seed)
		e.Payload = codec.Marshal(&p)
		e.Key, _ = crypto.MarshalPublicKey(key.GetPublic())
		e.Signature, _ = key.Sign(e.signed())
		return DecodeHead(codec.Marshal(&e))
	}
	if _, err := resign(2, func(*payload) {}); !errors.Is(err, ErrForged) {
		t.Errorf("signed by another key: %v", err)
	}
	if head, err := resign(1, func(p *payload) { p.ExpiresAt = 1 << 62 }); err != nil || head.ExpiresAt != noon.Add(MaxTTL) {
		t.Errorf("a far expiry is not capped: %v, %v", head, err)
	}
	for name, edit := range map[string]func(*payload){
		"later format":  func(p *payload) { p.Format = 2 },
		"no sequence":   func(p *payload) { p.Sequence = 0 },
		"born expired":  func(p *payload) { p.ExpiresAt = p.IssuedAt },
		"long name":     func(p *payload) { p.Name = strings.Repeat("n", MaxNameSize+1) },
		"script URL":    func(p *payload) { p.URL = "javascript:alert(1)" },
		"half a hash":   func(p *payload) { p.Pages = map[skill.Type][]byte{skill.API: make([]byte, 16)} },
		"repeated page": func(p *payload) { p.Pages = map[skill.Type][]byte{skill.API: make([]byte, 64)} },
	} {
		if _, err := resign(1, edit); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPagesAreHeldToTheLocalRules(t *testing.T) {
	for name, edit := range map[string]func(*Record){
		"private":             func(r *Record) { r.Access = skill.Private },
		"unknown access":      func(r *Record) { r.Access = "Public" },
		"another type":        func(r *Record) { r.CapabilityType = skill.Task },
		"control in the id":   func(r *Record) { r.ID = "a\x1b" },
		"not UTF-8":           func(r *Record) { r.Name = "\xff" },
		"bad version":         func(r *Record) { r.Version = "auto" },
		"huge entry":          func(r *Record) { r.Description = strings.Repeat("d", skill.MaxEntrySize) },
		"huge descriptor":     func(r *Record) { r.DescriptorSize = skill.MaxDescriptorSize + 1 },
		"huge native":         func(r *Record) { r.Native = &Native{Protocol: skill.MCP, Size: skill.MaxNativeSize + 1} },
		"native with no hash": func(r *Record) { r.Native = &Native{Protocol: skill.MCP} },
		"native of a link": func(r *Record) {
			r.DescriptorSize, r.DescriptorURL, r.Native = 0, "https://example.com/d.json", &Native{Protocol: skill.MCP, Size: 1}
		},
		"link to nowhere":   func(r *Record) { r.DescriptorSize = 0 },
		"script URL":        func(r *Record) { r.DescriptorURL = "javascript:alert(1)" },
		"restricted in 1.0": func(r *Record) { r.Access, r.Edition = skill.Restricted, skill.SignedEdition },
	} {
		bad := record("b", 1)
		edit(bad)
		if _, err := DecodePage(newPage([]*Record{record("a", 1), bad}).Bytes); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAssembleChecksPagesAgainstEachOther(t *testing.T) {
	one, two := newPage([]*Record{record("a", 1)}), newPage([]*Record{record("a", 2)})
	borrower := record("b", 1)
	borrower.Descriptor = one.Records[0].Descriptor
	three := newPage([]*Record{borrower})
	pages := map[Hash]*Page{one.Hash: one, two.Hash: two, three.Hash: three}
	withNative := func(id string, protocol skill.NativeProtocol, hash Hash) Hash {
		r := record(id, 1)
		r.Native = &Native{Protocol: protocol, Hash: hash, Size: 1}
		page := newPage([]*Record{r})
		pages[page.Hash] = page
		return page.Hash
	}
	for name, hashes := range map[string]map[skill.Type][]Hash{
		"repeated id":             {skill.API: {one.Hash, two.Hash}},
		"repeated descriptor":     {skill.API: {one.Hash, three.Hash}},
		"wrong type":              {skill.Task: {one.Hash}},
		"descriptor as native":    {skill.API: {one.Hash, withNative("c", skill.MCP, borrower.Descriptor)}},
		"native of two protocols": {skill.API: {withNative("c", skill.MCP, Hash{1}), withNative("d", skill.A2A, Hash{1})}},
	} {
		if _, err := Assemble(sign(t, hashes), pages); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestANativeDescriptionIsHeldToItsRecord(t *testing.T) {
	const card = `{"protocol":"a2a","card":{}}`
	check := func(protocol skill.NativeProtocol, signed string, size int, sent string) error {
		r := record("a", 1)
		r.Native = &Native{Protocol: protocol, Hash: Sum([]byte(signed)), Size: size}
		return r.Blob(NativeBlob).Check([]byte(sent))
	}
	if err := check(skill.A2A, card, len(card), card); err != nil {
		t.Error(err)
	}
	if err := check(skill.A2A, card, len(card), card+" "); err == nil || errors.Is(err, ErrInvalid) {
		t.Errorf("altered bytes gave %v, want the relay blamed", err)
	}
	for name, err := range map[string]error{
		"protocol": check(skill.MCP, card, len(card), card), "size": check(skill.A2A, card, 1, card), "text": check(skill.A2A, "{}", 2, "{}"),
	} {
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("the wrong %s gave %v", name, err)
		}
	}
}

func TestFilesAreCountedFromTheRecord(t *testing.T) {
	manifest := fmt.Appendf(nil, `{"protocol":"agent-skills","name":"a","files":[{"path":"SKILL.md","size":7,"sha256":"%x"}]}`, Hash{1})
	var records []*Record
	for i := range 17 {
		r := record(fmt.Sprint(i), 1)
		r.Native = &Native{skill.AgentSkills, Sum(manifest), len(manifest), skill.MaxSkillBytes}
		records = append(records, r)
	}
	if err := records[0].Blob(NativeBlob).Check(manifest); !errors.Is(err, ErrInvalid) {
		t.Errorf("a manifest of another size gave %v", err)
	}
	for count, valid := range map[int]bool{16: true, 17: false} {
		page, err := DecodePage(newPage(records[:count]).Bytes)
		if err == nil {
			_, err = Assemble(sign(t, map[skill.Type][]Hash{skill.API: {page.Hash}}), map[Hash]*Page{page.Hash: page})
		}
		if (err == nil) != valid {
			t.Errorf("%d skills of 16 MiB gave %v", count, err)
		}
	}
}

func TestANativeDescriptionOfALaterProtocolIsPassedOver(t *testing.T) {
	later := record("a", 1)
	later.Native = &Native{Protocol: "later", Size: 2 * skill.MaxNativeSize}
	if got, err := DecodeRecord(later.Encode()); err != nil || !got.Equal(record("a", 1)) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzDecodeHead(f *testing.F) {
	head := sign(f, map[skill.Type][]Hash{skill.API: {Sum(nil)}})
	var e envelope
	if err := codec.Unmarshal(head.Bytes, &e); err != nil {
		f.Fatal(err)
	}
	f.Add(head.Bytes)
	f.Add(e.Payload)
	key := keyFrom(f, 1)
	f.Fuzz(func(t *testing.T, data []byte) {
		signed := envelope{Key: e.Key, Payload: data} // so that the fuzzer gets past the signature
		signed.Signature, _ = key.Sign(signed.signed())
		for _, input := range [][]byte{data, codec.Marshal(&signed)} {
			head, err := DecodeHead(input)
			if err != nil {
				continue
			}
			if again, err := DecodeHead(head.Bytes); err != nil || again.Version != head.Version || head.ExpiresAt.After(head.ForgetAt()) {
				t.Fatalf("an accepted head cannot be relayed: %v", err)
			}
		}
	})
}

func FuzzDecodePage(f *testing.F) {
	link := record("link", 3)
	link.DescriptorSize, link.DescriptorURL, link.Tags = 0, "https://example.com/d.json", []string{"tag"}
	tool := record("tool", 1)
	tool.Native, tool.HostOnly = &Native{Protocol: skill.MCP, Size: 1}, true
	f.Add(newPage([]*Record{record("a", 1), link, tool}).Bytes)
	f.Fuzz(func(t *testing.T, data []byte) {
		page, err := DecodePage(data)
		if err != nil {
			return
		}
		for _, r := range page.Records {
			if again, err := DecodeRecord(r.Encode()); err != nil || !again.Equal(r) || !r.Access.Listed(false) {
				t.Fatalf("accepted %+v: %v", r, err)
			}
		}
	})
}
