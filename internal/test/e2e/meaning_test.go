package e2e

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testembed"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node/problem"
)

func TestSearchByMeaningThroughTheBinary(t *testing.T) {
	t.Parallel()
	const key = "sk-not-for-logs"
	api := &testembed.API{}
	api.Behave(func(w http.ResponseWriter, r *http.Request, _ []string) {
		http.Error(w, "no model for "+r.Header.Get("Authorization"), http.StatusNotFound)
	})
	dir, forecast := folderOf(t, "other"), publicAPI("forecast")
	forecast.Description = "weather"
	save(t, dir, forecast)
	program := skillnode
	program.Env = []string{"SKILLNODE_EMBEDDINGS_KEY=" + key}
	n := program.Serve(t, "--skills", dir, "--embeddings", api.Serve(t)+"/v1", "--embeddings-model", "small")

	testkit.Eventually(t, func() error { return n.HasProblem(problem.Embeddings) })
	status := n.Run("status")
	wantMention(t, status, "small, 0 of", "by words alone", "404", "Bearer [key]")
	wantFound(t, n.Run("find", "weather", "--json"), "forecast")
	wantFound(t, download(t, n.HTTP(), n.Bridge+"/skills?q=umbrella", ""))

	api.Behave(testembed.Model(0))
	testkit.Eventually(t, func() error { // so the answer by words was not kept
		found := decode[ssp.Page](t, download(t, n.HTTP(), n.Bridge+"/skills?q=umbrella", "")).Skills
		if len(found) == 0 || found[0].ID != "forecast" {
			return errors.New("not found by meaning")
		}
		return nil
	})
	wantMention(t, n.Run("status"), "small, 2 of 2 texts embedded")
	n.Stop()
	if strings.Contains(status+n.Stderr(), key) || filesHolding(t, n.Data, key) != nil {
		t.Error("the key is shown or stored")
	}
}
