package convert

import (
	"cmp"
	"maps"
	"net/http"
	"strings"

	"github.com/skillnode/skillnode/internal/serverjson"
)

// toolServer is what a tool list and its target say of the server.
type toolServer struct {
	serverJSON
	way
	name       string // as it calls itself
	formerHost string
	security   security
	secrets    secrets
}

// readToolServer reports false if the server has no address.
func (src *Source) readToolServer(doc Document) (s toolServer, reachable bool) {
	if doc.listing != nil {
		s = src.liveServer(doc.listing)
	} else {
		s = src.savedServer(doc.about)
	}
	if src.target.Command == nil || src.endpoint.url != "" {
		s.way, reachable = src.reach(&s.serverJSON, s.security.of(nil))
		return s, reachable
	}
	s.remotes, s.way = nil, src.commandWay(s.name)
	if src.command.Identifier != "" {
		s.packages = []pkg{src.command}
	}
	return s, true
}

func (src *Source) liveServer(l *Listing) toolServer {
	s := toolServer{secrets: src.secrets.with(nil), formerHost: cmp.Or(src.endpoint.host, src.asked.host)}
	s.secrets.addInherited(l.Inherited)
	info := s.secrets.leaveOut(value(l.ServerInfo))
	s.security = readSecurity(fields{"serverinfo": info})
	s.describe(info.fields(), cmp.Or(info.fields().get("name").text(), src.target.Name), l.Instructions)
	if at, ok := src.configured(l.URL); ok || src.endpoint.url != "" {
		s.remotes = remoteAt(at, l.Transport, src.target.Header)
		if l.SignIn != nil {
			s.remotes[0].declared = []auth{signInAuth(s.secrets.leaveOut(encode(l.SignIn)).fields())}
		}
	}
	return s
}

// savedServer reads the few words on the server that stand beside most lists, or the server.json that holds one.
func (src *Source) savedServer(about value) toolServer {
	given := about.fields()
	header := headerMap(given.get("headers"))
	at, ok := src.savedAddress(given.get("url").text())
	s := toolServer{secrets: src.secrets.with(at.credentials), formerHost: cmp.Or(src.endpoint.host, at.host)}
	s.secrets.addHeaders(header)
	f := s.secrets.leaveOut(about).fields()
	s.security = readSecurity(f)
	if isServer(given) && !given.get("url").present() {
		s.serverJSON, s.secrets = src.readServer(unwrapServer(about))
		s.name = s.Name
		return s
	}
	info := serverInfo(f)
	s.describe(info, cmp.Or(info.get("name").text(), f.get("server").text(), f.get("name").text()), f.get("instructions").text())
	if ok || src.endpoint.url != "" {
		maps.Copy(header, src.target.Header)
		s.remotes = remoteAt(at, mcpTransport(f.get("transport").text()), header)
	}
	return s
}

func remoteAt(at address, transport serverjson.TransportType, sent http.Header) []remote {
	return []remote{{Transport: serverjson.Transport{Type: transport, Headers: sentHeaders(sent)}, at: at.callable()}}
}

func (s *toolServer) describe(info fields, name, instructions string) {
	summary, _, _ := strings.Cut(strings.TrimSpace(instructions), "\n")
	s.name = name
	s.Server = serverjson.Server{
		Name: name, Title: info.get("title").text(),
		Description: cmp.Or(info.get("description").text(), s.secrets.leaveOut(quote(summary)).text()),
		Version:     info.get("version", "serverVersion").text(), WebsiteURL: link(info.get("websiteUrl")),
	}
	if repository := link(info.get("repoUrl")); repository != "" {
		s.Repository = serverjson.Repository{URL: repository, Source: "git"}
	}
}

// serverInfo is in _meta from the protocol's version of 2026.
func serverInfo(about fields) fields {
	if info := about.get("serverInfo"); info.isObject() {
		return info.fields()
	}
	return about.get("_meta").fields().get("io.modelcontextprotocol/serverInfo").fields()
}

func headerMap(v value) http.Header {
	header := http.Header{}
	for name, val := range v.members() {
		header[name] = []string{val.text()}
	}
	return header
}

// commandWay names the command's entry if it is followed, since its state is on this host, and else its package if it has one.
func (src *Source) commandWay(service string) way {
	if src.command.Identifier != "" && !src.target.Followed {
		return src.command.way()
	}
	name := shorten(label(cmp.Or(src.target.Name, service)), maxName)
	if strings.Trim(name, "0123456789") == "" { // it would read as a port
		name = "server-" + name
	}
	return way{
		at: address{url: "stdio:" + name}, transport: string(serverjson.Stdio), auths: src.command.auths(),
		advice: " The server is a command on its publisher's host.",
	}
}
