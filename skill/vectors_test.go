package skill

import (
	"errors"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func readShared(t *testing.T, name string) []byte {
	t.Helper()
	data, err := ReadFile(testkit.Shared(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTheSpecificationsExamplesComeBackWhole(t *testing.T) {
	for _, name := range []string{"ssp/descriptor-example.json", "ssp/index-example.json"} {
		data := readShared(t, name)
		doc, err := Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		wantEncoded(t, doc, string(data))
	}
}

func TestVectorsOfTheSignedEdition(t *testing.T) {
	var file struct {
		Vectors []struct {
			ID       string         `json:"id"`
			Document jsontext.Value `json:"document"`
			Expected struct {
				ErrorCode     string `json:"error_code"`
				ViolationPath string `json:"violation_path"`
			} `json:"expected"`
		} `json:"vectors"`
	}
	if err := json.Unmarshal(readShared(t, "ssp/vectors-1.0.json"), &file); err != nil || len(file.Vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range file.Vectors {
		_, err := ParseIn(SignedEdition, v.Document)
		ok := err == nil
		if v.Expected.ErrorCode == "VERSION_INCOMPATIBLE" {
			ok = errors.Is(err, ErrVersionIncompatible)
		} else if v.Expected.ViolationPath != "" {
			faults := faultsOf(t, err)
			ok = len(faults) == 1 && faults[0].Path == v.Expected.ViolationPath
		}
		if !ok {
			t.Errorf("%s: got %v, want %+v", v.ID, err, v.Expected)
		}
	}
}
