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
	opening      = regexp.MustCompile(`^\s*---[ \t]*\n`)
	closing      = regexp.MustCompile(`(?m)^(---|\.\.\.)[ \t]*$`)
	keyValue     = regexp.MustCompile(`^( *)([\w-]+):[ \t]+(\S.*)`)
	saysInternal = regexp.MustCompile(`(?im)^(metadata\.|[ \t]+)?internal:[ \t]*["']?true\b`)
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")

	errNoFrontMatter = errors.New("it has no front matter; start it with a line of ---, then name: and description: lines, then another line of ---")
)

// parseFrontMatter reads what a SKILL.md says of itself. Only the description is required.
func parseFrontMatter(data []byte) (convert.FrontMatter, error) {
	block, err := frontMatterOf(data)
	if err != nil {
		return convert.FrontMatter{}, err
	}
	// A node keeps a value as it was written, so that the version 1.10 is not 1.1.
	var keys struct{ Name, Description, Version, Author, Tags, Metadata yaml.Node }
	err = yaml.Unmarshal([]byte(block), &keys)
	if err != nil {
		err = yaml.Unmarshal([]byte(quoteLooseValues(block)), &keys)
	}
	if err != nil {
		cause := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
		return convert.FrontMatter{}, fmt.Errorf("its front matter is not valid YAML (%.200s); write each key once as key: value, indent with spaces, and quote a value that has punctuation", cause)
	}
	var metadata struct{ Version, Author, Tags, Internal yaml.Node }
	_ = keys.Metadata.Decode(&metadata) // it may be anything
	front := convert.FrontMatter{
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
	return front, nil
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
		if parts == nil || parts[3][0] == '#' {
			continue
		}
		indent, key, value := parts[1], parts[2], parts[3]
		end := i + 1
		for end < len(lines) && (strings.HasPrefix(lines[end], indent+" ") || strings.TrimSpace(lines[end]) == "") {
			end++
		}
		guess := (key == "name" || key == "description") && strings.ContainsAny(value[:1], `"'[{`)
		if !guess && yaml.Unmarshal([]byte(strings.Join(lines[i:end], "\n")), new(yaml.Node)) != nil {
			words := strings.Fields(value + " " + strings.Join(lines[i+1:end], " "))
			clear(lines[i:end])
			lines[i] = indent + key + ": " + strconv.Quote(strings.Join(words, " "))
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
