package plain

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestNamesAndSettingsArePlain(t *testing.T) {
	for text := range strings.FieldsSeq(`mcp v1 v1beta1 us-east-1 ap-southeast-2b organization production read-only readOnly
		PostgreSQL READ_WRITE k8s neo4j context7 sha256 120000 3600000 10485760 65535 2025-01-01-preview 192.168.100.200
		claude-3-5-sonnet-20241022 application/json /home/ann/projects repos,issues,pull_requests 512mb 1920x1080 snowflake Europe/Zürich 天气`) {
		if !Is(text) {
			t.Errorf("%s is odd", text)
		}
	}
}

func TestOddWordsAreFound(t *testing.T) {
	for text, want := range map[string][]string{
		"/k7x2m9q4w8z1p5rt/mcp":       {"k7x2m9q4w8z1p5rt"},
		"app:Xk7Qm2Zp9LwR@tcp(db)":    {"Xk7Qm2Zp9LwR"},
		"ghp_hunter2hunter2 48151623": {"hunter2hunter2", "48151623"},
		"k7x2-m9q4-w8z1":              {"k7x2-m9q4-w8z1"},
		"4000-1234-5678-9010":         {"4000-1234-5678-9010"},
		"密钥是qhzkxmwpvrtn。":            {"qhzkxmwpvrtn"},
	} {
		if got := slices.Collect(Odd(text)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	if got := Hide("lookup sk-k7x2m9q4.example.com: no such host"); got != "lookup ….example.com: no such host" {
		t.Errorf("got %q", got)
	}
}

// The bounds are those that the manual gives.
func TestFewRandomTokensPassForNames(t *testing.T) {
	testkit.Slow(t)
	const lower, upper, digits, draws = "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789", 20_000
	random := rand.New(rand.NewPCG(1, 0))
	for _, alphabet := range []string{lower, digits, digits + "abcdef", lower + digits, lower + upper, lower + upper + digits + "-_"} {
		for length, oneIn := range map[int]int{8: 10, 12: 100, 16: 500, 24: draws} {
			passed := 0
			for range draws {
				token := make([]byte, length)
				for i := range token {
					token[i] = alphabet[random.IntN(len(alphabet))]
				}
				if Is(string(token)) {
					passed++
				}
			}
			t.Logf("%d of %s: %d", length, alphabet, passed)
			if passed > draws/oneIn {
				t.Errorf("%d of %d tokens of %d characters from %s are plain", passed, draws, length, alphabet)
			}
		}
	}
}
