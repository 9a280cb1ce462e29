package convert

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
)

func command(env map[string]string, args ...string) upstream.Target {
	return upstream.Target{Name: "tides", Command: &upstream.Command{Program: "npx", Args: args, Env: env}}
}

func TestADefinitionThatRepeatsASecretIsHeldBack(t *testing.T) {
	const word = "swordfish" // only its place gives it away
	for _, c := range []struct {
		target        upstream.Target
		secret, place string
	}{
		{upstream.Target{URL: testEndpoint, Header: http.Header{"Authorization": {"Bearer " + word}}}, word, "the header Authorization"},
		{upstream.Target{URL: testEndpoint, Header: http.Header{"Cookie": {"a=" + secret + "; b=c"}}}, secret, "the header Cookie"},
		{upstream.Target{URL: testEndpoint + "?x=" + secret}, secret, "its URL"},
		{upstream.Target{URL: testEndpoint + "?a=b&token=" + word}, word, "its URL"},
		{upstream.Target{URL: "https://me:" + word + "@a.example.com"}, word, "its URL"},
		{upstream.Target{URL: "https://" + word + ":x@a.example.com"}, word, "its URL"},
		{upstream.Target{URL: "https://me:" + word + "@a.example.com"}, basicCredentials("me", word), "its URL"},
		{upstream.Target{URL: "https://a.example.com/" + secret, Variables: variablesOf(secret)}, secret, "the variable GIVEN"},
		{command(map[string]string{"DB": "postgres://me:" + word + "@db"}, "tides"), word, "the variable DB"},
		{command(map[string]string{"DB_PASSWORD": "TopSecretPw"}, "tides"), "TopSecretPw", "the variable DB_PASSWORD"},
		{command(map[string]string{"HEADERS": `{"X-Token": "` + word + `"}`}, "tides"), word, "the variable HEADERS"},
		{command(nil, "tides", "--pin="+secret), secret, "argument 2"},
		{command(nil, "tides", "--password", word), word, "argument 3"},
		{command(nil, "tides", "--header", "X-API-Key:"+word), word, "argument 3"},
		{command(nil, "tides", "app:"+word+"@tcp(db)/main"), word, "argument 2"},
		{command(nil, "tides", "-p"+secret), secret, "argument 2"},
		{command(nil, "tides", "-pAdmin@123"), "Admin@123", "argument 2"},
		{command(nil, "--unheard-of", secret, "tides"), secret, "argument 2"},
	} {
		echo := func(text string) string { return strings.ReplaceAll(text, "SECRET", c.secret) }
		for _, doc := range []Document{
			live(t, c.target, echo("of SECRET"), search, echo(`{"name":"SECRET"}`), echo(`{"name":"a","inputSchema":{"properties":{"SECRET":{}}}}`)),
			parse(t, echo(`{"iconUrl":"SECRET","url":"http://10.0.0.1/SECRET",`+
				`"skills":[{"id":"search"},{"id":"SECRET"},{"id":"a","tags":["SECRET"]}]}`)),
		} {
			skills, result := convertAll(t, c.target, doc)
			testkit.WantEqual(t, fmt.Sprint(c, ": skills and skips"), []int{len(skills), len(result.Skipped)}, []int{1, 2})
			testkit.WantMention(t, result.Skipped[1], "a: it is held back", c.place)
			src := NewSource(c.target)
			all := fmt.Sprint(string(skills[0].JSON()), skills[0].native, result.Notes, result.Skipped, src.Shown, src.Location,
				src.Clean(echo("no SECRET")))
			if strings.Contains(all, c.secret) {
				t.Errorf("%s leaked: %s", c.place, all)
			}
		}
	}
}

func TestInheritedSecrets(t *testing.T) {
	target := command(nil, "tides")
	for text, heldBack := range map[string]bool{"swordfish": true, "letmein": true, "sesame": true, "k7x2m9q4": false, "wayland": false} {
		doc := live(t, target, "tides", fmt.Sprintf(`{"name":"a","description":"With %s."}`, text))
		doc.listing.Inherited = []string{"GITHUB_TOKEN=swordfish", "DATABASE_URL=mysql://app:letmein@db",
			"SQL=Server=db;Password=sesame", "PWD=/tmp/k7x2m9q4", "XDG_SESSION_TYPE=wayland"}
		skills, _ := convertAll(t, target, doc)
		testkit.WantEqual(t, text+" is held back", len(skills) == 0, heldBack)
	}
}

func TestOrdinarySettingsChangeNoDefinition(t *testing.T) {
	target := command(map[string]string{
		"AWS_REGION": "us-east-1", "TIMEOUT_MS": "120000", "MAX_TOKENS": "4096", "AUTH_MODE": "anonymous", "USE_AUTH": "false",
		"TOOLS": "predict_tides", "DB": "postgres://postgres:" + secret + "@db/harbours",
		"REDIS": "redis://default:" + secret + "@cache", "SORT_KEY": "maximum",
	}, "@acme/xlsxqt", "--scope", "organization", "--auth", "anonymous", "-predict")
	tool := `{"name":"predict_tides","description":"By xlsxqt, anonymous. ` +
		`As in postgres://user:password@db/harbours or https://a.example.com/?key=KEY.",` +
		`"inputSchema":{"required":["organization"],"properties":{"organization":{"enum":["us-east-1"]},"token":{"default":"<token>"},` +
		`"wait":{"maximum":120000,"default":4096,"description":"Or false."}}}}`
	testkit.WantMention(t, only(t, target, live(t, target, "tides", tool)).native, `"tool":`+tool)
}
