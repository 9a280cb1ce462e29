package node_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

func TestAClientIsCompleteOnlyForWhatItLookedUp(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		server := mock.Add(node.Config{TTL: time.Minute})
		testnet.Publish(t, server.Node, testnet.Descriptor("api", skill.API, skill.Public), testnet.Descriptor("task", skill.Task, skill.Public))
		client := mock.Add(node.Config{Client: true}, server)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		must(t, client.WaitReady(ctx))
		want := func(only skill.Type, skills int, complete bool) {
			t.Helper()
			found, err := client.Find(node.Query{Type: only})
			if err != nil || found.Total != skills || found.Complete != complete {
				t.Errorf("type %q: %d skills, complete %v, %v", only, found.Total, found.Complete, err)
			}
		}
		want(skill.API, 0, false)

		must(t, client.Lookup(t.Context(), skill.API))
		want(skill.API, 1, true)
		want(skill.Task, 0, false)
		want("", 1, false)

		must(t, client.Lookup(t.Context()))
		want("", 2, true)
		time.Sleep(time.Minute)
		want(skill.API, 0, false)
	})
}

func TestAVerifiedOriginOutlastsAMomentWithNoSkills(t *testing.T) {
	var n *node.Node
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		keys, _ := door.Of(n).KeyDocument()
		_, _ = w.Write(keys)
	}))
	defer site.Close()
	n = testnet.Start(t, node.Config{PublicURL: "http://" + site.Listener.Addr().String(), VerifyOrigins: new(true), AllowPrivateOrigins: true})
	site.Start()
	isVerified := func() error { return testnet.Lists(n, node.Query{Verified: true}, "a") }
	testnet.PublishIDs(t, n, "a")
	testkit.Eventually(t, isVerified)

	for i := range 40 { // so that no head goes out in that moment
		d := testnet.Descriptor("a", skill.API, skill.Public)
		d.Name = fmt.Sprint("Edit ", i)
		testnet.Publish(t, n, d)
	}
	must(t, n.Withdraw("a"))
	testnet.PublishIDs(t, n, "a")
	testkit.Eventually(t, isVerified)
}

func TestASearchAfterCloseSaysSo(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	testnet.Close(t, n)
	_, err := n.Find(node.Query{Text: "weather"})
	wantError(t, err, node.ErrClosed)
}

func TestStatusSaysWhyANodeIsIncomplete(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		seed := mock.Prepare(node.Config{})
		n := mock.Add(node.Config{Cache: node.CacheLimits{Skills: 1}}, seed)
		await := func(want ...problem.Kind) {
			t.Helper()
			testkit.Eventually(t, func() error {
				var got []problem.Kind
				status := n.Status(false)
				for _, reason := range status.Incomplete {
					got = append(got, reason.Kind)
				}
				if !slices.Equal(got, want) || status.Complete != (want == nil) {
					return fmt.Errorf("the status is %+v", status)
				}
				return nil
			})
		}
		await(problem.NotJoined)
		seed.Start()
		await()
		testnet.PublishIDs(t, seed.Node, "a", "b")
		await(problem.CacheFull)
	})
}
