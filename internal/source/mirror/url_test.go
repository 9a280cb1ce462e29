package mirror

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/skill"
)

func TestIndexURL(t *testing.T) {
	const origin = "https://harbour.test"
	for raw, want := range map[string]string{
		"https://Harbour.test:443":               origin + skill.IndexPath,
		origin + "/base/":                        origin + "/base" + skill.IndexPath,
		origin + skill.IndexPath + "/":           origin + skill.IndexPath,
		origin + skill.IndexPath + "?type=api#x": origin + skill.IndexPath + "?type=api",
		origin + "?token=hunter2":                "",
		"https://me:hunter2@harbour.test":        "",
		"harbour.test":                           "",
	} {
		got, err := indexURL(raw)
		if got != want || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("indexURL(%q) = %q, %v; want %q", raw, got, err, want)
		}
	}
}

func TestRedirectRule(t *testing.T) {
	for _, c := range []struct {
		from, to string
		want     bool
	}{
		{"https://harbour.test/", "https://harbour.test:443/index.json", true},
		{"http://harbour.test/", "https://harbour.test/", true},
		{"https://harbour.test/", "http://harbour.test/", false},
		{"http://harbour.test/", "http://harbour.test:9000/", false},
		{"http://harbour.test/", "https://www.harbour.test/", false},
		{"https://harbour.test/", "https://me@harbour.test/", false},
	} {
		via := []*http.Request{httptest.NewRequest(http.MethodGet, c.from, nil)}
		if err := checkRedirect(httptest.NewRequest(http.MethodGet, c.to, nil), via); (err == nil) != c.want {
			t.Errorf("%s to %s: %v", c.from, c.to, err)
		}
	}
}
