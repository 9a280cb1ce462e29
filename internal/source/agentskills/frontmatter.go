package agentskills

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/skill"
)

// maxFrontMatter bounds the YAML parser's work. Real front matter is a few KiB.
const maxFrontMatter = 256 << 10

var (
	opening              = regexp.MustCompile(`^\s*---[ \t]*\n`)
	closing              = regexp.MustCompile(`(?m)^(---|\.\.\.)[ \t]*$`)
	keyValue             = regexp.MustCompile(`^( *)([\w-]+):(?:[ \t]+(.*))?$`)
	unclosed             = regexp.MustCompile(`^("[^"]*|'[^']*|\[[^\]]*|\{[^}]*)$`)
	saysInternal         = regexp.MustCompile(`(?im)^(metadata\.|[\pZ\t]+)?internal:[\pZ\t]*["']?true\b`)
	lineEnds             = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	commentInDescription = regexp.MustCompile(`(?m)^description:(?:.|\n[ \t])*?\n?[ \t](#.*)`)

	// strictFraming and notText are as the skills client has them.
	strictFraming = regexp.MustCompile(`^\x{FEFF}?---\r?\n(?s:.*?)\n---`)
	notText       = []string{"!!int", "!!float", "!!bool"}

	errNoFrontMatter = errors.New("it has no front matter; start it with a line of ---, then name: and description: lines, then another line of ---")
)

// frontMatter is what a SKILL.md says, and how clients may read it otherwise than its author meant.
type frontMatter struct {
	convert.FrontMatter
	warnings []string
}

// parseFrontMatter reads what a SKILL.md says of itself. Only the description is required.
func parseFrontMatter(data []byte) (frontMatter, error) {
	block, err := frontMatterOf(data)
	if err != nil {
		return frontMatter{}, err
	}
	// A node keeps a value as it was written, so that the version 1.10 is not 1.1.
	var keys struct{ Name, Description, Version, Author, Tags, Metadata yaml.Node }
	err = yaml.Unmarshal([]byte(block), &keys)
	if err != nil {
		err = yaml.Unmarshal([]byte(quoteLooseValues(block)), &keys)
	}
	if at := strings.IndexRune(block, '\u00a0'); err != nil && at >= 0 {
		line := 1 + strings.Count(block[:at], "\n")
		return frontMatter{}, fmt.Errorf("its front matter is not valid YAML, and line %d has a no-break space; use plain spaces", line)
	}
	if err != nil {
		cause := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
		return frontMatter{}, fmt.Errorf("its front matter is not valid YAML (%.200s); "+
			"write each key once as key: value, indent with spaces, and quote a value that has punctuation", cause)
	}
	var metadata struct{ Version, Author, Tags, Internal yaml.Node }
	_ = keys.Metadata.Decode(&metadata) // it may be anything
	var front frontMatter
	front.FrontMatter = convert.FrontMatter{
		Name: textOf(keys.Name), Description: textOf(keys.Description),
		Version: cmp.Or(textOf(metadata.Version), textOf(keys.Version)),
		Author:  cmp.Or(textOf(metadata.Author), textOf(keys.Author)),
		Tags:    append(listOf(metadata.Tags), listOf(keys.Tags)...),
	}
	// Any spelling but a plain no makes it private, even in metadata that is at fault.
	front.Internal = saysInternal.MatchString(block) ||
		!slices.Contains([]string{"", "false", "no"}, strings.ToLower(textOf(metadata.Internal)))
	if front.Description == "" {
		return front, errors.New(`its front matter has no description that is text; add a line such as description: "What it does, and when to use it"`)
	}
	if why := whyRefused(data, block, keys.Name, keys.Description); why != "" {
		front.warnings = append(front.warnings, "`npx skills` and other strict clients will pass over it, since "+why)
	}
	if lost := lostFrom(keys.Description, block); lost != "" {
		front.warnings = append(front.warnings, fmt.Sprintf("YAML cuts %.80q from its description; to keep that, put the text in quotes", lost))
	}
	return front, nil
}

// whyRefused says why a client that makes no allowances cannot read front matter that we can, or nothing.
func whyRefused(data []byte, block string, name, description yaml.Node) string {
	switch {
	case !strictFraming.Match(data):
		return "it must be UTF-8, start with a line of just ---, and have another after the front matter"
	case yaml.Unmarshal([]byte(block), new(any)) != nil:
		return "its front matter is not strictly YAML; write each key once, and quote a value that has a colon or starts with punctuation"
	case slices.Contains(notText, name.ShortTag()), slices.Contains(notText, description.ShortTag()):
		return "its name or its description is a number, or true or false; put it in quotes"
	}
	return ""
}

// lostFrom returns the part of a description without quotes that YAML takes for a comment, an anchor or a tag.
func lostFrom(n yaml.Node, block string) string {
	switch {
	case n.Style&^yaml.TaggedStyle != 0:
		return ""
	case n.Anchor != "":
		return "&" + n.Anchor
	case n.Style == yaml.TaggedStyle:
		return n.Tag
	}
	if found := commentInDescription.FindStringSubmatch(block); found != nil {
		return found[1]
	}
	return ""
}

// frontMatterOf returns the YAML, after blank lines that give each line its number in the file.
func frontMatterOf(data []byte) (string, error) {
	decoded, err := skill.Text(data)
	if err != nil {
		return "", err
	}
	text := lineEnds.Replace(string(decoded))
	first := opening.FindString(text)
	if first == "" {
		return "", errNoFrontMatter
	}
	rest := text[len(first):]
	end := closing.FindStringIndex(rest)
	switch {
	case end == nil:
		return "", errors.New("its front matter does not end; put a line of --- after it")
	case len(first)+end[0] > maxFrontMatter:
		return "", fmt.Errorf("its front matter is over the limit of %d KiB; move text below it", maxFrontMatter>>10)
	}
	return strings.Repeat("\n", strings.Count(first, "\n")) + rest[:end[0]], nil
}

// quoteLooseValues takes for text each value that is not YAML, such as "Use when: asked" or "[file] [line]".
// A name or a description with an unclosed quote or bracket is left to fail, since its text would be a guess.
func quoteLooseValues(block string) string {
	lines := strings.Split(block, "\n")
	for i := 0; i < len(lines); i++ {
		parts := keyValue.FindStringSubmatch(lines[i])
		if parts == nil {
			continue
		}
		indent, key, value := parts[1], parts[2], parts[3]
		isText := key == "name" || key == "description"
		if strings.HasPrefix(value, "#") || value == "" && !isText { // keys may follow
			continue
		}
		end := i + 1
		for end < len(lines) && (strings.HasPrefix(lines[end], indent+" ") || strings.TrimSpace(lines[end]) == "") {
			end++
		}
		text := strings.Join(strings.Fields(value+" "+strings.Join(lines[i+1:end], " ")), " ")
		guess := isText && unclosed.MatchString(text)
		if !guess && yaml.Unmarshal([]byte(strings.Join(lines[i:end], "\n")), new(yaml.Node)) != nil {
			clear(lines[i:end])
			lines[i] = indent + key + ": " + strconv.Quote(text)
		}
		i = end - 1
	}
	return strings.Join(lines, "\n")
}

// textOf is empty unless the node is a scalar.
func textOf(n yaml.Node) string {
	var text string
	_ = n.Decode(&text)
	return strings.TrimSpace(text)
}

// listOf reads a sequence, or text with commas.
func listOf(n yaml.Node) (items []string) {
	if n.Decode(&items) != nil {
		return strings.Split(textOf(n), ",")
	}
	return items
}
