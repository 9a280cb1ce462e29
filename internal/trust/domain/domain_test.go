package domain

import "testing"

func TestOwns(t *testing.T) {
	for _, c := range []struct {
		origin, id string
		want       bool
	}{
		{"https://example.com", "com.example.translate-v1", true},
		{"https://example.com:8443", "Com.Example.skills.x", true},
		{"https://skills.example.com", "com.example.skills.x", true},
		{"https://user.github.io", "io.github.user.review-v2", true},
		{"http://localhost:7470", "localhost.translate-v1", true},
		{"https://skills.example.com", "com.example.translate-v1", false},
		{"https://www.example.com", "com.example.translate-v1", false},
		{"https://translate-v1.example.com", "com.example.translate-v1", false},
		{"https://example.com", "com.examples.translate-v1", false},
		{"https://example.com", "com.example-labs.x", false},
		{"https://kit.test", "test.\u212ait.x", false},
		{"https://user.github.io", "io.github.other.x", false},
		{"https://github.io", "io.github.user.x", false},
		{"https://co.uk", "uk.co.example.x", false},
		{"https://192.0.2.1", "1.2.0.192.x", false},
		{"", ".x", false},
	} {
		if got := Owns(c.origin, c.id); got != c.want {
			t.Errorf("Owns(%q, %q) = %v", c.origin, c.id, got)
		}
	}
}

func TestDomainOf(t *testing.T) {
	for origin, want := range map[string]string{
		"https://a.b.example.co.uk.:8443": "example.co.uk",
		"https://a.user.github.io":        "user.github.io",
		"https://192.0.2.1:8443":          "192.0.2.1",
		"https://[::ffff:192.0.2.1]":      "192.0.2.1",
		"https://[2001:db8:1:2::3]":       "2001:db8:1::/48",
		"http://localhost:1":              "localhost",
	} {
		if got := Party(origin); got != want {
			t.Errorf("Party(%q) = %q, want %q", origin, got, want)
		}
	}
}
