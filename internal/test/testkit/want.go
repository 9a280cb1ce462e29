package testkit

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantEqual ends the test unless the two are deeply equal.
func WantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.1500s\nwant %.1500s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// WantMention ends the test unless got, when printed, has each of the words.
func WantMention(t testing.TB, got any, words ...string) {
	t.Helper()
	for _, word := range words {
		if text := fmt.Sprint(got); !strings.Contains(text, word) {
			t.Fatalf("%.1500q does not mention %q", text, word)
		}
	}
}
