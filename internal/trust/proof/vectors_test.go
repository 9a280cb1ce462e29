package proof

import (
	"cmp"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestVectors(t *testing.T) {
	var file struct {
		At      time.Time      `json:"evaluation_time"`
		Keys    jsontext.Value `json:"keys"`
		Vectors []struct {
			ID       string         `json:"id"`
			Document jsontext.Value `json:"document"`
			Expected struct {
				Verified       bool   `json:"verified"`
				Compatible     bool   `json:"compatible"`
				Reason         Reason `json:"reason"`
				ErrorCode      Reason `json:"error_code"`
				SchemaValid    *bool  `json:"schema_valid"`
				ViolationPath  string `json:"violation_path"`
				CanonicalBytes int    `json:"canonical_bytes"`
			} `json:"expected"`
		} `json:"vectors"`
	}
	// A kind of expectation that this test does not know must not pass unchecked.
	err := json.Unmarshal(must(os.ReadFile(testkit.Shared(t, "ssp/vectors-1.0.json"))), &file, json.RejectUnknownMembers(true))
	if err != nil || len(file.Vectors) == 0 {
		t.Fatalf("%d vectors, error %v", len(file.Vectors), err)
	}
	keys := must(ParseKeyDocument(file.Keys))
	for _, v := range file.Vectors {
		t.Run(v.ID, func(t *testing.T) {
			want := v.Expected
			if want.SchemaValid != nil && !*want.SchemaValid {
				want.Reason = ValidationError
			}
			got := Verify(v.Document, keys, keys.Origin, file.At)
			wantReason(t, got, cmp.Or(want.Reason, want.ErrorCode))
			if got.Verified != (want.Verified || want.Compatible) || !strings.Contains(got.Detail, want.ViolationPath) {
				t.Errorf("got %+v, want %+v", got, want)
			}
			if n := len(must(must(parseSubject(v.Document)).payload())); want.CanonicalBytes != 0 && n != want.CanonicalBytes {
				t.Errorf("canonical form has %d bytes, want %d", n, want.CanonicalBytes)
			}
		})
	}
}
