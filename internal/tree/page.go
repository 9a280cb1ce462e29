package tree

import (
	"errors"

	"github.com/fxamacker/cbor/v2"

	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/skill"
)

// Page is a run of records of one type, addressed by the hash of its bytes.
type Page struct {
	Hash    Hash
	Bytes   []byte
	Type    skill.Type // of Records
	Records []*Record  // without those that only a later release knows
	Size    Size       // with them
}

func newPage(records []*Record) *Page {
	page := &Page{Type: records[0].CapabilityType, Records: records}
	encoded := make([]cbor.RawMessage, len(records))
	for i, record := range records {
		encoded[i] = record.Encode()
		page.Size = page.Size.Plus(record.sizeEncodedIn(len(encoded[i])))
	}
	page.Bytes = codec.Marshal(encoded)
	page.Hash = Sum(page.Bytes)
	return page
}

// DecodePage reads and validates a peer's page. It keeps data, which must not change afterwards.
func DecodePage(data []byte) (*Page, error) {
	if len(data) > MaxPageSize {
		return nil, invalid("a page of %d bytes is past the limit of %d", len(data), MaxPageSize)
	}
	var encoded []cbor.RawMessage
	if err := codec.Unmarshal(data, &encoded); err != nil {
		return nil, invalid("page: %v", err)
	}
	if len(encoded) == 0 {
		return nil, invalid("a page is empty")
	}
	page := &Page{Hash: Sum(data), Bytes: data, Records: make([]*Record, 0, len(encoded))}
	for _, raw := range encoded {
		record, err := DecodeRecord(raw)
		switch {
		case errors.Is(err, ErrUnknown):
			page.Size = page.Size.Plus(Size{Skills: 1, EntryBytes: len(raw)})
			continue
		case err != nil:
			return nil, err
		case record.Access == skill.Private:
			return nil, invalid("a page lists a private skill")
		case len(page.Records) > 0 && record.CapabilityType != page.Type:
			return nil, invalid("a page mixes types")
		}
		page.Type, page.Records = record.CapabilityType, append(page.Records, record)
		page.Size = page.Size.Plus(record.sizeEncodedIn(len(raw)))
	}
	return page, nil
}
