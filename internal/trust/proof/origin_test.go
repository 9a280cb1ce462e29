package proof

import (
	"strings"
	"testing"
)

// origins maps URLs to their origins, or to "" if they are refused.
func origins() map[string]string {
	return map[string]string{
		"HTTPS://Skills.TEST:443/a?b#c":      home,
		"https://skills.test/{id}":           home,
		"https://skills.test:80":             home + ":80",
		"http://my_host:080":                 "http://my_host",
		"https://bücher.test":                "https://xn--bcher-kva.test",
		"http://[0:0::1]:7470/":              "http://[::1]:7470",
		"https://user:hunter2@skills.test":   "",
		"https://user:hunter2@skills.test:x": "",
		"https://[fe80::1%25eth0]":           "",
		"https://0x7f.1":                     "",
		"https://2130706433":                 "",
		"https://\xff":                       "",
		"https://a..test":                    "",
		"https://skills.test:65536":          "",
		"https:///path":                      "",
		"ftp://skills.test":                  "",
		"skills.test":                        "",
	}
}

func TestOrigin(t *testing.T) {
	for url, want := range origins() {
		got, err := Origin(url)
		if got != want || (err == nil) != (want != "") {
			t.Errorf("Origin(%q) = %q, %v; want %q", url, got, err, want)
		}
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error repeats a password: %v", err)
		}
	}
}

func FuzzOrigin(f *testing.F) {
	for url := range origins() {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		origin, err := Origin(url)
		if err != nil {
			return
		}
		if again, err := Origin(origin + KeysPath); again != origin {
			t.Errorf("%q has origin %q, which has origin %q (%v)", url, origin, again, err)
		}
	})
}
