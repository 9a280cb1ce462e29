package convert

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/skillnode/skillnode/internal/serverjson"
)

// pkg is a package that a host runs to have its own server. Only a registry's has values, and only those that are plainly no secret.
type pkg struct {
	serverjson.Package
	hidesArguments bool
	secretArgument bool
}

// readSetting reads an argument or a variable. One that loses its fixed value becomes required, so that a client asks for it.
func (p *pkg) readSetting(name string, f fields) input {
	in := readInput(name, f, p.Identifier)
	if in.Value != f.get("value").text() {
		in.Value, in.IsRequired = "", true
	}
	if in.Default != f.get("default").text() {
		in.Default = ""
	}
	return in
}

func (p *pkg) readArguments(list value) (all []input) {
	flag := "" // the argument before, if that asks for a credential
	for _, item := range list.items() {
		f := item.fields()
		name, hint := f.get("name").text(), f.get("valueHint").text()
		a := p.readSetting(cmp.Or(name, flag, hint), f)
		a.IsRepeated = f.get("isRepeated").isTrue()
		a.Type = "named"
		if f.get("type").text() != a.Type || name == "" {
			a.Type, a.Name, a.ValueHint = "positional", "", hint
			if a.Value == "" {
				a.ValueHint = cmp.Or(hint, "argument")
			}
		}
		flag = ""
		if word := name + f.get("value").text(); strings.HasPrefix(word, "-") && secretName.MatchString(word) {
			flag = word
		}
		p.hidesArguments = p.hidesArguments || a.Value != f.get("value").text()
		p.secretArgument = p.secretArgument || f.get("isSecret").isTrue() && f.get("isRequired").isTrue()
		all = append(all, a)
	}
	return all
}

// readPackage also knows the names in the registry's first format.
func readPackage(f fields) pkg {
	var p pkg
	p.Package = serverjson.Package{
		RegistryType:    strings.Replace(strings.ToLower(f.get("registryType", "registryName").text()), "docker", "oci", 1),
		RegistryBaseURL: link(f.get("registryBaseUrl")),
		Identifier:      f.get("identifier", "name").text(),
		Version:         f.get("version").text(),
		FileSHA256:      f.get("fileSha256").text(),
		RuntimeHint:     f.get("runtimeHint").text(),
		Transport:       serverjson.Transport{Type: serverjson.Stdio},
	}
	p.RuntimeArguments = p.readArguments(f.get("runtimeArguments"))
	p.PackageArguments = p.readArguments(f.get("packageArguments"))
	if transport := f.get("transport").fields(); transport.get("url").present() {
		p.Transport = readRemote(transport).Transport
		p.Transport.Type = cmp.Or(p.Transport.Type, serverjson.Streamable)
		p.Transport.URL = transport.get("url").text()
	}
	for _, item := range f.get("environmentVariables").items() {
		if v := p.readSetting(item.fields().get("name").text(), item.fields()); v.Name != "" {
			p.Environment = append(p.Environment, v)
		}
	}
	return p
}

func (p pkg) way() way {
	w := way{at: address{url: p.purl()}, transport: string(p.Transport.Type), auths: p.auths()}
	w.advice = " The endpoint names a package: run it to have the server."
	if p.hidesArguments {
		w.advice += " It takes arguments, whose values are not published; see its documentation."
	} else if len(p.RuntimeArguments)+len(p.PackageArguments) > 0 {
		w.advice += " It takes arguments, which its native description lists."
	}
	return w
}

func (p pkg) auths() []auth {
	auths := headerAuths(p.Transport.Headers)
	for _, v := range p.Environment {
		switch {
		case v.IsRequired && v.IsSecret:
			auths = append(auths, customAuth("Set the environment variable "+v.Name+".", v.Name))
		case v.IsRequired && v.Value == "":
			auths = append(auths, advice("Set the environment variable "+v.Name+"."))
		}
	}
	if p.secretArgument {
		auths = append(auths, customAuth("Give it a credential as an argument."))
	}
	return auths
}

// purl returns the package's URL, as github.com/package-url/purl-spec defines it.
func (p pkg) purl() string {
	kind, name, version, qualifiers := label(p.RegistryType), p.Identifier, p.Version, url.Values{}
	switch {
	case strings.Contains(name, "://"): // a file to download, such as an MCP bundle
		kind, name = "generic", path.Base(withoutQuery(name))
		qualifiers.Set("download_url", p.Identifier)
	case kind == "oci":
		var registry, tag string
		registry, name, tag = splitImage(name)
		kind, version = "docker", cmp.Or(tag, version)
		if registry != "" && registry != "docker.io" {
			qualifiers.Set("repository_url", registry)
		}
	case kind == "pypi":
		name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
	}
	if p.RegistryBaseURL != "" && len(qualifiers) == 0 {
		qualifiers.Set("repository_url", p.RegistryBaseURL)
	}
	escape := strings.NewReplacer("%2F", "/", "%3A", ":", "+", "%20")
	purl := "pkg:" + kind + "/" + escape.Replace(url.QueryEscape(name))
	if version != "" {
		purl += "@" + escape.Replace(url.QueryEscape(version))
	}
	return strings.TrimSuffix(purl+"?"+qualifiers.Encode(), "?")
}

// splitImage takes apart [REGISTRY/]NAME[:TAG][@DIGEST]. The version is the digest, or else the tag.
func splitImage(image string) (registry, name, version string) {
	name, version, _ = strings.Cut(image, "@")
	if first, rest, found := strings.Cut(name, "/"); found && (strings.ContainsAny(first, ".:") || first == "localhost") {
		registry, name = first, rest
	}
	name, tag, _ := strings.Cut(name, ":")
	return registry, name, cmp.Or(version, tag)
}
