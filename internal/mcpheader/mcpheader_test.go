package mcpheader_test

import (
	"net/http"
	"testing"

	"github.com/skillnode/skillnode/internal/mcpheader"
)

func TestWhatIsSetAgreesOnlyWithItsOwnArgument(t *testing.T) {
	params := mcpheader.ParamsOf([]byte(`{"properties":{"other":true,"place":{"properties":{"city":{"x-mcp-header":"City"}}}}}`))
	headers := map[string]string{
		`"Oslo"`: "Oslo", `"Zürich"`: "=?base64?WsO8cmljaA==?=", `" a"`: "=?base64?IGE=?=", `"=?base64?"`: "=?base64?PT9iYXNlNjQ/?=",
		`4.2e1`: "42", `true`: "true", `null`: "",
	}
	arguments := func(city string) []byte { return []byte(`{"place":{"city":` + city + `}}`) }
	for city, want := range headers {
		h := http.Header{}
		params.Set(h, arguments(city))
		if got := h.Get("Mcp-Param-City"); got != want {
			t.Errorf("%s: the header is %q, want %q", city, got, want)
		}
		for other := range headers {
			if agrees := params.Check(h, arguments(other)) == nil; agrees != (other == city) {
				t.Errorf("the header of %s agrees with %s: %v", city, other, agrees)
			}
		}
	}
}
