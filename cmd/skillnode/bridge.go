package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/cli/localnode"
	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/node"
)

// drainTime is how long requests have to finish at a stop. Withdrawing on exit waits for it.
const drainTime = time.Second

// listen checks the bridge's flags and binds its port.
func (o *serveOptions) listen(s settings, logger *slog.Logger) (net.Listener, error) {
	if err := checkHosts(s, o.allowHosts); err != nil {
		return nil, err
	}
	if err := checkOrigins(s, o.allowOrigins); err != nil {
		return nil, err
	}
	switch {
	case !s.given("tls-cert") && !s.given("tls-key"):
		return listenHTTP(s, o.http)
	case o.tlsKey == "":
		return nil, s.refuse("tls-cert", "it needs --tls-key FILE too")
	case o.tlsCert == "":
		return nil, s.refuse("tls-key", "it needs --tls-cert FILE too")
	}
	cert, err := loadCertificate(o.tlsCert, o.tlsKey, logger)
	if err != nil {
		return nil, fmt.Errorf("%s %s and %s %s: %w", s.label("tls-cert"), o.tlsCert, s.label("tls-key"), o.tlsKey, err)
	}
	listener, err := listenHTTP(s, o.http)
	if err != nil {
		return nil, err
	}
	return tls.NewListener(listener, &tls.Config{GetCertificate: cert.get, NextProtos: []string{"h2", "http/1.1"}}), nil
}

// exposed reports whether the flags show that other hosts reach the bridge.
func (o *serveOptions) exposed(bound netip.Addr) bool {
	return o.node.PublicURL != "" || len(o.allowHosts) > 0 || !bound.IsLoopback()
}

// forwarded reports whether a request has a header that proxies add.
func forwarded(r *http.Request) bool {
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return false
}

func (o *serveOptions) bridgeOptions(
	s settings, n *node.Node, beacon *localnode.Beacon, bound netip.Addr, logger *slog.Logger,
) httpbridge.Options {
	byDefault := !s.given("require-token") // in a closed network, which the node's may become while it runs
	whenClosed := o.requireToken || byDefault && o.exposed(bound)
	requireToken := func(r *http.Request) bool {
		required := o.requireToken || door.Of(n).IsClosedNetwork() && (whenClosed || byDefault && forwarded(r))
		// Every token shows private skills, so mcp comes as a guest, who sees what anyone would without the requirement.
		return required && !beacon.IsGuest(r)
	}
	opts := httpbridge.Options{
		AllowHosts: o.allowHosts, AllowOrigins: o.allowOrigins, RequireTokenFor: requireToken, PublicIndex: o.publicIndex,
		AllowCallsFor: beacon.IsGuest, Audience: node.ThisHost, Logger: logger, Version: buildVersion(),
	}
	if o.exposed(bound) {
		opts.Audience = node.Anyone
	}
	if whenClosed && !o.publicIndex {
		opts.ClosedAudience = node.TokenHolders
	}
	return opts
}

// stopServer lets requests finish for drainTime, and then cuts them off.
func stopServer(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		server.Close()
	}
}
