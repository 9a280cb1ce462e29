package proof

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// awkwardDocuments hold what implementations of RFC 8785 tend to disagree on.
func awkwardDocuments() []jsontext.Value {
	documents := []jsontext.Value{jsontext.Value(index(home)), jsontext.Value(index(home, "a", "b"))}
	for _, value := range []string{
		// U+1F30A sorts before U+FB2A in UTF-16, and after it in UTF-8.
		`{"\ufb2a": 1, "🌊": 2, "é": 3, "e\u0301": 4, "조수": 5, "": 6, "10": 7, "9": 8, "Z": 9, "a": 10}`,
		`{"n": [0.1, 1.0, -0.0, 2.50, 1e21, 1E20, 1e-7, 0.000001, 5e-324, 1.7976931348623157e308, 9007199254740993, 0.30000000000000004]}`,
		`{"<b>&": "<a href=\"/\">&amp;</a> \u003c \/ \\ \u2028\u2029 \u0000\u001f\u007f \b\f\n\r\t \ud83c\udf0a"}`,
		`{"proof": {"signature": [null, true, false, {}, []]}}`,
	} {
		documents = append(documents, jsontext.Value(descriptor(home, "tides", value)))
	}
	return documents
}

func runScript(t *testing.T, command string, request map[string]any, answer any) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		testkit.Missing(t, "needs Node.js: %v", err)
	}
	if _, err := os.Stat("testdata/interop/node_modules"); err != nil {
		testkit.Missing(t, "needs `npm ci` to be run in testdata/interop")
	}
	cmd := exec.CommandContext(t.Context(), "node", "testdata/interop/interop.js", command)
	cmd.Stdin = bytes.NewReader(must(json.Marshal(request)))
	cmd.Stderr = t.Output()
	if err := json.Unmarshal(must(cmd.Output()), answer); err != nil {
		t.Fatal(err)
	}
}

func TestInteropJoseVerifiesOurProofs(t *testing.T) {
	var documents []jsontext.Value
	for _, document := range awkwardDocuments() {
		signed := sign(home, string(document))
		documents = append(documents, jsontext.Value(signed), jsontext.Value(replace(t, signed, "Harbour", "Pirate")))
	}
	var verdicts []string
	runScript(t, "verify", map[string]any{"documents": documents, "keys": jsontext.Value(keysOf(home))}, &verdicts)
	for i, document := range documents {
		if want := []string{"ok", "ERR_JWS_SIGNATURE_VERIFICATION_FAILED"}[i%2]; verdicts[i] != want {
			t.Errorf("jose says %s, want %s, for %s", verdicts[i], want, document)
		}
	}
}

func TestInteropWeVerifyJoseProofs(t *testing.T) {
	var answer struct {
		Documents []jsontext.Value `json:"documents"`
		Keys      jsontext.Value   `json:"keys"`
	}
	request := map[string]any{"documents": awkwardDocuments(), "origin": home, "issued_at": issued, "expires_at": expires}
	runScript(t, "sign", request, &answer)
	keys := must(ParseKeyDocument(answer.Keys))
	for i := range awkwardDocuments() {
		signed := answer.Documents[i]
		wantReason(t, Verify(signed, keys, home, during), "")
		wantReason(t, Verify([]byte(replace(t, string(signed), "Harbour", "Pirate")), keys, home, during), InvalidJWSSignature)
	}
}
