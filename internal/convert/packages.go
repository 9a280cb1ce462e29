package convert

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/skillnode/skillnode/internal/serverjson"
)

// pkg is a package that a host runs to have its own server. The values of its arguments and variables are never kept.
type pkg struct {
	serverjson.Package
	hasArguments   bool
	secretArgument bool
}

// readArguments keeps those that a registry declares, so that a client asks for them and does not start the package without.
func readArguments(list value) (all []input) {
	for _, item := range list.items() {
		f := item.fields()
		in := readInput(f.get("name").text(), f)
		a := input{
			Type: "named", Name: in.Name, Description: in.Description,
			IsRequired: in.IsRequired || f.get("value").present(), IsSecret: in.IsSecret, Format: in.Format,
		}
		if f.get("type").text() != a.Type || a.Name == "" {
			a.Type, a.ValueHint, a.Name = "positional", cmp.Or(f.get("valueHint").text(), "argument"), ""
		}
		all = append(all, a)
	}
	return all
}

// readPackage also knows the names in the registry's first format.
func readPackage(f fields) pkg {
	var p pkg
	p.Package = serverjson.Package{
		RegistryType:     strings.Replace(strings.ToLower(f.get("registryType", "registryName").text()), "docker", "oci", 1),
		RegistryBaseURL:  link(f.get("registryBaseUrl")),
		Identifier:       f.get("identifier", "name").text(),
		Version:          f.get("version").text(),
		FileSHA256:       f.get("fileSha256").text(),
		RuntimeHint:      f.get("runtimeHint").text(),
		Transport:        serverjson.Transport{Type: stdio},
		RuntimeArguments: readArguments(f.get("runtimeArguments")),
		PackageArguments: readArguments(f.get("packageArguments")),
	}
	if transport := f.get("transport").fields(); transport.get("url").present() {
		p.Transport = readRemote(transport).Transport
		p.Transport.Type, p.Transport.URL = cmp.Or(p.Transport.Type, streamableHTTP), transport.get("url").text()
	}
	for _, item := range f.get("environmentVariables").items() {
		if v := readInput(item.fields().get("name").text(), item.fields()); v.Name != "" {
			p.Environment = append(p.Environment, input{
				Name: v.Name, Description: v.Description, IsRequired: v.IsRequired, IsSecret: v.IsSecret, Format: v.Format,
			})
		}
	}
	for _, item := range append(f.get("packageArguments").items(), f.get("runtimeArguments").items()...) {
		argument := item.fields()
		p.hasArguments = true
		p.secretArgument = p.secretArgument || argument.get("isSecret").isTrue() && argument.get("isRequired").isTrue()
	}
	return p
}

func (p pkg) way() way {
	w := way{at: address{url: p.purl()}, transport: p.Transport.Type, auths: p.auths(), advice: " The endpoint names a package: run it to have the server."}
	if p.hasArguments {
		w.advice += " It takes arguments, whose values are not published; see its documentation."
	}
	return w
}

func (p pkg) auths() []auth {
	auths := headerAuths(p.Transport.Headers)
	for _, v := range p.Environment {
		switch {
		case v.IsRequired && v.IsSecret:
			auths = append(auths, customAuth("Set the environment variable "+v.Name+".", v.Name))
		case v.IsRequired:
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
