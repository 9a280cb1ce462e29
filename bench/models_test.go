//go:build bench && linux

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// model is a real model behind llama.cpp's server.
type model struct {
	name, url string

	mu      sync.Mutex
	vectors map[string][]float32 // by text, from this run and earlier ones
}

// serveModel runs the server on loopback until the test ends. Its files are in the user's cache folder.
func serveModel(t *testing.T, name string) *model {
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cache, "skillnode-bench")
	if out, err := exec.Command("./models.sh", dir, name).CombinedOutput(); err != nil {
		testkit.Missing(t, "cannot install %s: %v\n%s", name, err, out)
	}
	port := fmt.Sprint(testproc.FreePort(t))
	server := exec.CommandContext(t.Context(), filepath.Join(dir, "llama/bin/llama-server"), "--model", filepath.Join(dir, name+".gguf"),
		"--embeddings", "--host", "127.0.0.1", "--port", port, "--threads", "1", "--flash-attn", "off", "--cache-ram", "0")
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, server.Start())
	m := &model{name: name, url: "http://127.0.0.1:" + port, vectors: map[string][]float32{}}

	saved := filepath.Join(dir, name+".vectors.json")
	if data, err := os.ReadFile(saved); err == nil {
		must(t, json.Unmarshal(data, &m.vectors))
	}
	t.Cleanup(func() {
		_ = server.Wait() // it was killed
		data, err := json.Marshal(m.vectors)
		must(t, err)
		must(t, os.WriteFile(saved, data, 0o600))
	})
	testkit.Eventually(t, func() error {
		_, err := m.ask([]string{"ready"})
		return err
	})
	return m
}

type embeddings struct {
	Data []embedded `json:"data"`
}

type embedded struct {
	Index     int       `json:"index"`
	Embedding []float32 `json:"embedding"`
}

func (m *model) ask(texts []string) (answer embeddings, err error) {
	body, _ := json.Marshal(map[string]any{"model": m.name, "input": texts}) // only strings
	resp, err := http.Post(m.url+"/v1/embeddings", "application/json", bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("llama-server answered %s", resp.Status)
	}
	return answer, json.UnmarshalRead(resp.Body, &answer)
}

// embed asks the server only for the texts that it has not been asked before.
func (m *model) embed(texts ...string) (all embeddings, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if unknown := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return m.vectors[text] != nil }); len(unknown) > 0 {
		answer, err := m.ask(unknown)
		if err != nil {
			return all, err
		}
		for _, e := range answer.Data {
			m.vectors[unknown[e.Index]] = e.Embedding
		}
	}
	for i, text := range texts {
		all.Data = append(all.Data, embedded{i, m.vectors[text]})
	}
	return all, nil
}

// remembering returns the URL of an API that answers through embed, which spares a run many minutes.
func (m *model) remembering(t *testing.T) string {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			Input []string `json:"input"`
		}
		_ = json.UnmarshalRead(r.Body, &asked) // the node reports an answer with no vectors
		if answer, err := m.embed(asked.Input...); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			_ = json.MarshalWrite(w, answer)
		}
	}))
	t.Cleanup(api.Close)
	return api.URL
}
