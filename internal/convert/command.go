package convert

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/upstream"
)

// runner is a program that fetches a package and runs it. After a flag that is
// not listed here, nobody can tell the package from that flag's value, which may be a secret.
type runner struct {
	commands []string
	registry string
	hint     string
	spec     *regexp.Regexp // of a package: its name, and its version if that is exact

	switches, options, naming string // flags with no value, with one, and with the package as theirs
}

var runners = []runner{{
	commands: []string{"npx", "bunx", "pnpx", "npm exec", "npm x", "pnpm dlx", "yarn dlx", "bun x"},
	registry: "npm", hint: "npx",
	spec:     regexp.MustCompile(`^((?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(?:@v?(\d+\.\d+\.\d+[\w.+-]*)|@[\w.^~<>=*-]+)?$`),
	switches: "-y --yes -q --quiet --silent --bun --prefer-online --prefer-offline --ignore-scripts --",
	options:  "--loglevel --cache --node-options",
	naming:   "-p --package",
}, {
	commands: []string{"uvx", "uv tool run", "pipx run"},
	registry: "pypi", hint: "uvx",
	spec:     regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)(?:\[[\w,-]+\])?(?:(?:@|==)(\d[\w.+!]*)|@latest|[<>=~!]=?\d[\w.,<>=!*]*)?$`),
	switches: "-q --quiet -n --no-cache --refresh --isolated --native-tls --no-progress -U --upgrade --",
	options:  "-p --python -w --with --env-file --cache-dir --prerelease --refresh-package",
	naming:   "--from --spec",
}, {
	commands: []string{"dnx", "dotnet dnx"},
	registry: "nuget", hint: "dnx",
	spec:     regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)(?:@(\d[\w.+-]*))?$`),
	switches: "-y --yes --prerelease",
}, {
	commands: []string{"docker run", "docker container run", "podman run", "nerdctl run"},
	registry: "oci", hint: "docker",
	// An image with no slash was almost surely built on this host.
	spec:     regexp.MustCompile(`^([a-z0-9][a-z0-9.:_-]*(?:/[a-z0-9._-]+)+(?::([\w.-]+))?(?:@sha256:[0-9a-f]{64})?)$`),
	switches: "-i -t -it -ti --interactive --tty --rm --init -q --quiet --read-only --privileged",
	options: "-e --env --env-file -v --volume --mount --tmpfs -p --publish -u --user -w --workdir -l --label -m --memory --name --network --net " +
		"--add-host --dns --platform --pull --cpus --gpus --cap-add --cap-drop --security-opt --shm-size --entrypoint",
}}

var (
	// launchers run a script or another server that their arguments name, so the package alone is not the server.
	launchers = []string{"tsx", "ts-node", "node", "python", "mcp", "fastmcp", "dotenv-cli", "mcp-remote", "mcp-proxy", "supergateway", "@smithery/cli"}
	// localFile matches what a runner would take for a file, or fetch from this host.
	localFile = regexp.MustCompile(`\.(tgz|gz|whl|py|[cm]?js|ts)$|^(localhost|127\.0\.0\.1)[:/]`)
	// ownRegistry matches a variable after which a name does not mean the public package.
	ownRegistry = regexp.MustCompile(`(?i)^(npm_config_.*registry|(uv|pip)_.*index.*)$`)
)

// readCommand returns what a command asks of whoever runs it, and the argument
// that names its package. The identifier is empty if it runs no public package.
func readCommand(c upstream.Command) (p pkg, spec string) {
	p.Transport.Type = serverjson.Stdio
	names := slices.Collect(maps.Keys(c.Env))
	words := append([]string{c.Program}, c.Args...)
	if len(words) > 2 && programName(words[0]) == "cmd" && strings.EqualFold(words[1], "/c") {
		words = words[2:]
	}
	words[0] = programName(words[0])
	for _, r := range runners {
		args, ok := r.arguments(words)
		if !ok || slices.ContainsFunc(names, ownRegistry.MatchString) {
			continue
		}
		named, passed, rest := r.parse(args)
		if found := r.spec.FindStringSubmatch(named); found != nil && !slices.Contains(launchers, found[1]) && !localFile.MatchString(named) {
			p.RegistryType, p.RuntimeHint, p.Identifier, p.Version = r.registry, r.hint, found[1], found[2]
			p.hidesArguments = len(rest) > 0
			spec = named
			names = append(names, passed...)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		secret := credentialName.MatchString(name) || strip(c.Env[name], isCredential).credentials != nil
		p.Environment = append(p.Environment, input{Name: name, IsRequired: true, IsSecret: secret})
	}
	p.secretArgument = slices.ContainsFunc(c.Args, func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return strings.HasPrefix(flag, "--") && secretName.MatchString(flag)
	})
	return p, spec
}

func programName(path string) string {
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// arguments returns what follows the runner's own words, if the command starts with them.
func (r runner) arguments(words []string) ([]string, bool) {
	for _, command := range r.commands {
		if own := strings.Fields(command); len(words) > len(own) && slices.Equal(words[:len(own)], own) {
			return words[len(own):], true
		}
	}
	return nil, false
}

var variablePassed = regexp.MustCompile(`^([A-Za-z_]\w*)(=|$)`)

// parse returns the package, the names of the variables that are passed to a container, and the package's own arguments.
func (r runner) parse(args []string) (spec string, passed, rest []string) {
	lists := func(flags, flag string) bool { return slices.Contains(strings.Fields(flags), flag) }
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		flag, val, joined := strings.Cut(args[0], "=")
		args = args[1:]
		if lists(r.switches, flag) {
			continue
		}
		if len(args) == 0 || !lists(r.options, flag) && !lists(r.naming, flag) {
			return "", nil, nil
		}
		if !joined {
			val, args = args[0], args[1:]
		}
		if lists(r.naming, flag) {
			spec = val
		}
		if name := variablePassed.FindStringSubmatch(val); name != nil && lists("-e --env", flag) {
			passed = append(passed, name[1])
		}
	}
	switch {
	case len(args) == 0:
		return "", nil, nil
	case spec == "":
		return args[0], passed, args[1:]
	case strings.HasPrefix(spec, args[0]): // the package's program has the package's name
		return spec, passed, args[1:]
	}
	return spec, passed, args
}
