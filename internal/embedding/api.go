package embedding

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/base/fetch"
	"github.com/skillnode/skillnode/internal/base/plain"
)

const (
	// maxInputs is the least that the common servers take in one request.
	maxInputs = 32
	maxAnswer = 16 << 20
	// requestTimeout leaves a server time to load its model, which Ollama gives up if the caller does.
	requestTimeout = time.Minute
)

var errBusy = errors.New("the API asks for a pause")

// API is an OpenAI-compatible embeddings endpoint. Its errors never have the key.
type API struct {
	url        *url.URL
	model, key string
	client     *http.Client
	notBefore  atomic.Pointer[time.Time] // from Retry-After
}

// NewAPI takes the URL of a server, of its /v1, or of the endpoint itself. The key may be empty.
func NewAPI(rawURL, model, key string) (*API, error) {
	u, err := url.Parse(rawURL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return nil, errors.New("not an http or https URL, such as http://localhost:11434/v1")
	case u.User != nil:
		return nil, errors.New("the URL has a user name or password; give the API's key apart from it")
	}
	u.Path = cmp.Or(strings.TrimRight(u.Path, "/"), "/v1")
	u.Path = strings.TrimSuffix(u.Path, "/embeddings") + "/embeddings"

	transport := fetch.NewTransport()
	transport.MaxIdleConnsPerHost = maxQueries
	client := fetch.NewClient(transport, func(*http.Request, []*http.Request) error {
		return errors.New("the key and the texts go only to the URL that was given")
	})
	client.Timeout = requestTimeout
	return &API{url: u, model: model, key: strings.TrimSpace(key), client: client}, nil
}

// endpoint is as much of the URL as is plainly no secret.
func (a *API) endpoint() string { return plain.Hide(a.url.Scheme + "://" + a.url.Host + a.url.Path) }

// embed returns a vector for each text, all of one size.
func (a *API) embed(ctx context.Context, texts []string) ([]vector, error) {
	body, err := a.post(ctx, map[string]any{"model": a.model, "input": texts, "encoding_format": "float"})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Data []struct {
			Index     *int      `json:"index"`
			Embedding []float64 `json:"embedding"`
		} `json:"data"`
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, fmt.Errorf("the answer is no list of vectors: %s", a.quote(body))
	}
	if len(answer.Data) != len(texts) {
		return nil, fmt.Errorf("the answer has %d vectors, and should have %d", len(answer.Data), len(texts))
	}
	vectors := make([]vector, len(texts))
	for i, item := range answer.Data {
		if item.Index != nil {
			i = *item.Index
		}
		if i < 0 || i >= len(vectors) || vectors[i].values != nil {
			return nil, fmt.Errorf("the answer's index %d is out of range, or repeated", i)
		}
		if len(item.Embedding) != len(answer.Data[0].Embedding) {
			return nil, errors.New("the answer's vectors differ in size")
		}
		if vectors[i], err = quantize(item.Embedding); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}

func (a *API) post(ctx context.Context, request any) ([]byte, error) {
	if until := a.notBefore.Load(); until != nil && time.Now().Before(*until) {
		return nil, fmt.Errorf("%w until %s", errBusy, until.UTC().Format(time.RFC3339))
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "skillnode")
	if a.key != "" {
		req.Header.Set("Authorization", "Bearer "+a.key)
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return nil, plain.HideIn(errors.Unwrap(err)) // a url.Error has the whole URL, and a failed lookup the host
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer)); err != nil || resp.StatusCode == http.StatusOK {
		return body, err
	}

	switch status := fetch.StatusError(resp.StatusCode); status {
	case http.StatusUnauthorized, http.StatusForbidden: // their bodies quote parts of the key
		return nil, fmt.Errorf("%w; check the key", status)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		if pause := fetch.RetryAfter(resp.Header, time.Now()); pause > 0 {
			a.notBefore.Store(new(time.Now().Add(pause)))
		}
		return nil, fmt.Errorf("%w: %w: %s", errBusy, status, a.quote(body))
	default:
		return nil, fmt.Errorf("%w: %s", status, a.quote(body))
	}
}

// quote returns the start of a body. Servers word their errors in many shapes, and may repeat the URL.
func (a *API) quote(body []byte) string {
	text := string(body)
	if a.key != "" {
		text = strings.ReplaceAll(text, a.key, "[key]")
	}
	return strings.Join(strings.Fields(cut(plain.Hide(cut(text, 1000)), 200)), " ")
}
