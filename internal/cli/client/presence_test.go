package client_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/node"
)

func TestAnUnlistedPublisherHasNoKnownPresence(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	c, err := client.New(server.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	got, err := c.Check(t.Context(), "peer")
	if got != node.Unknown || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
