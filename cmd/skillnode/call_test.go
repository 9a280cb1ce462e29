package main

import (
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestAResultThatRepeatsANameIsPrinted(t *testing.T) {
	var out strings.Builder
	testkit.Must(t, printResult(console{out: &out}, []byte(`{"content":[],"structuredContent":{"a":1,"a":2}}`)))
	testkit.WantEqual(t, "the output", out.String(), `{"a":1,"a":2}`+"\n")
}
