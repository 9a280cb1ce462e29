package main

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"
)

// certificateRecheck is how long a certificate is used before its files are read again.
const certificateRecheck = time.Second

// certificate is a TLS key pair that follows its files as they are renewed.
type certificate struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu      sync.Mutex
	pair    *tls.Certificate
	readAt  time.Time
	failing bool
}

func loadCertificate(certFile, keyFile string, logger *slog.Logger) (*certificate, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile, logger: logger}
	return c, c.read()
}

func (c *certificate) read() error {
	c.readAt = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err == nil {
		c.pair = &pair
	}
	return err
}

// get keeps the last good pair while the files are missing or half renewed.
func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) >= certificateRecheck {
		err := c.read()
		if err != nil && !c.failing {
			c.logger.Warn("cannot read the TLS certificate; keeping the last one", "error", err)
		}
		c.failing = err != nil
	}
	return c.pair, nil
}
