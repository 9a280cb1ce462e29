package skill

import (
	"fmt"
	"testing"
)

func TestWhereTheEditionsDiffer(t *testing.T) {
	const base, signed = BaseEdition, SignedEdition
	for _, c := range []struct {
		text, path string
		validIn    Edition
	}{
		{edit(sampleIndex, `"Example"`, `"Example", "contact": 7`), "/provider/contact", base},
		{edit(sampleIndex, `"name": "A"`, `"name": ""`), "/skills/0/name", base},
		{edit(sampleIndex, `"First."`, `""`), "/skills/0/description", base},
		{descriptorWith(`"Example"`, `""`), "/provider/name", base},
		{descriptorWith(`"text"`, `""`), "/inputs/0/name", base},
		{descriptorWith(`5000`, `0`), "/endpoint/timeout_ms", base},
		{descriptorWith(`5000`, `1, "retry": {"max_attempts": 0, "backoff_ms": 0}`), "/endpoint/retry/max_attempts", base},
		{descriptorWith(`"text/plain"`, `""`), "/output/content_type", base},
		{descriptorWith(`"none"`, `"custom", "custom": {"instructions": "", "parameters": []}`), "/auth/custom/instructions", base},
		{descriptorWith(`"number"`, `"any"`), "/inputs/1/type", signed},
		{descriptorWith(`"method"`, `"result_url": "https://example.com/result", "method"`), "/endpoint/result_url", signed},
	} {
		for _, edition := range []Edition{base, signed} {
			t.Run(fmt.Sprint(c.path, " in ", edition), func(t *testing.T) {
				_, err := Parse([]byte(edit(c.text, `"1.0.0"`, `"`+string(edition)+`"`)))
				if edition == c.validIn {
					if err != nil {
						t.Error(err)
					}
					return
				}
				if f := faultsOf(t, err); len(f) != 1 || f[0].Path != c.path {
					t.Errorf("got %q", f)
				}
			})
		}
	}
}
