package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"
)

func writeFile(ts *testscript.TestScript, name, text string) {
	path := ts.MkAbs(name)
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	ts.Check(os.WriteFile(path, []byte(text), 0o666))
}

// writeDescriptor FILE MEMBER=TEXT... writes the starter with the first of each
// member replaced. TEXT is the inside of a JSON string.
func writeDescriptor(ts *testscript.TestScript, args []string) {
	text := starter
	for _, edit := range args[1:] {
		member, value, _ := strings.Cut(edit, "=")
		old := regexp.MustCompile(`"` + member + `": ".*"`).FindString(text)
		text = strings.Replace(text, old, `"`+member+`": "`+value+`"`, 1)
	}
	writeFile(ts, args[0], text)
}

// expand FILE replaces the variables in a file.
func expand(ts *testscript.TestScript, args []string) {
	writeFile(ts, args[0], os.Expand(ts.ReadFile(args[0]), ts.Getenv))
}

// resave FILE bom|utf16 saves a file as editors on Windows do.
func resave(ts *testscript.TestScript, args []string) {
	encoding := unicode.UTF8BOM
	if args[1] == "utf16" {
		encoding = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	}
	text, err := encoding.NewEncoder().String(strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n"))
	ts.Check(err)
	writeFile(ts, args[0], text)
}

// writeCertificate NAME writes cert.pem and key.pem.
func writeCertificate(ts *testscript.TestScript, args []string) {
	ts.Check(selfSign(args[0], ts.MkAbs("cert.pem"), ts.MkAbs("key.pem")))
}

// httpGet PATTERN URL [HOST] asks without credentials until "STATUS [CERTIFICATE-NAME]" matches, and prints the body.
func httpGet(ts *testscript.TestScript, args []string) {
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	req, err := http.NewRequest(http.MethodGet, args[1], nil)
	ts.Check(err)
	req.Host = cmp.Or(args[2:]...)
	poll(ts, func() error {
		resp, err := transport.RoundTrip(req)
		ts.Check(err)
		defer resp.Body.Close()
		got := fmt.Sprint(resp.StatusCode)
		if resp.TLS != nil {
			got += " " + resp.TLS.PeerCertificates[0].Subject.CommonName
		}
		if err = matches(args[0], got); err == nil {
			_, err = io.Copy(ts.Stdout(), resp.Body)
		}
		return err
	})
}

// squat NAME takes a port, sets NAME_PORT, never answers, and keeps in NAME.heard what it is sent.
func squat(ts *testscript.TestScript, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	heard, err := os.Create(ts.MkAbs(args[0] + ".heard"))
	ts.Check(err)
	ts.Setenv(args[0]+"_PORT", fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.Copy(heard, conn) // until the caller gives up
			conn.Close()
		}
	}()
	ts.Defer(func() {
		listener.Close()
		<-done
		heard.Close()
	})
}
