package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/skill"
)

const (
	parallelFetches = 8
	checkTimeout    = 10 * time.Minute
)

// CheckOptions adjusts Check.
type CheckOptions struct {
	// KeysFile names a key document. A file has no other source of keys; for a
	// URL it replaces the one that the origin serves.
	KeysFile string
	// At is the time at which proofs must be valid. Zero means the time at
	// which each document arrives.
	At time.Time
	// Token goes to the target's origin, and nowhere else, as a bearer token.
	Token string
}

// Report is the verdict on a target: that on its first failing document, if any.
type Report struct {
	Result
	Documents []DocumentResult `json:"documents"`
}

// DocumentResult is the verdict on one document of a target.
type DocumentResult struct {
	Source string `json:"source"` // a path, or a URL in ASCII
	Result
	// Skipped marks a descriptor that its index says is not public, and that
	// could not be read for lack of a token. It does not fail the Report.
	Skipped bool `json:"skipped,omitzero"`
}

// Check verifies a file, the descriptor or index at a URL or, given a URL with
// no path, that origin's index and each of its descriptors on that origin. It
// contacts no origin but the target's. An error means that there is no verdict,
// as when the target cannot be read.
func Check(ctx context.Context, target string, opts CheckOptions) (Report, error) {
	c := checker{at: opts.At, token: opts.Token}
	if opts.KeysFile != "" {
		data, err := skill.ReadFile(opts.KeysFile)
		if err != nil {
			return Report{}, err
		}
		if c.keys, err = ParseKeyDocument(data); err != nil {
			return Report{}, fmt.Errorf("%s: %w", opts.KeysFile, err)
		}
	}
	var documents []DocumentResult
	var err error
	if strings.Contains(target, "://") {
		documents, err = c.checkURL(ctx, target)
	} else {
		documents, err = c.checkFile(target)
	}
	if err != nil {
		return Report{}, err
	}
	for _, d := range documents {
		if !d.Verified && !d.Skipped {
			return Report{Result: d.Result, Documents: documents}, nil
		}
	}
	return Report{Result: Result{Verified: true}, Documents: documents}, nil
}

type checker struct {
	at        time.Time
	token     string
	origin    string       // empty for a file
	client    *http.Client // nil for a file
	keys      *KeyDocument
	whyNoKeys error
}

func (c *checker) verify(source string, document []byte) DocumentResult {
	result := Verify(document, c.keys, c.origin, cmp.Or(c.at, time.Now()))
	if result.Reason == MissingFayIDDocument {
		result.Detail += ": " + c.whyNoKeys.Error()
	}
	return DocumentResult{Source: source, Result: result}
}

func (c *checker) checkFile(path string) ([]DocumentResult, error) {
	document, err := skill.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c.whyNoKeys = errors.New("save the provider's " + KeysPath + " and name it with --keys")
	return []DocumentResult{c.verify(path, document)}, nil
}

func (c *checker) checkURL(ctx context.Context, target string) ([]DocumentResult, error) {
	var err error
	if c.origin, err = Origin(target); err != nil {
		return nil, err
	}
	if !Secure(c.origin) {
		return nil, fmt.Errorf("%s is plain HTTP, over which keys prove nothing; use https://, or check a saved file with --keys", c.origin)
	}
	u, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	wholeOrigin := u.Path == "" || u.Path == "/"
	if wholeOrigin {
		u.Path = skill.IndexPath
	}

	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("checking %s took longer than the limit of %v", c.origin, checkTimeout))
	defer cancel()
	c.client = newClient(c.origin)
	defer c.client.CloseIdleConnections()
	document, err := c.get(ctx, u.String(), skill.MaxFileSize)
	if reason := reasonFor(err); reason == VersionIncompatible {
		return []DocumentResult{{Source: u.String(), Result: failed(reason, "%v", err)}}, nil
	}
	if err != nil {
		return nil, err
	}
	if c.keys == nil {
		c.keys, c.whyNoKeys = c.fetchKeys(ctx)
	}
	results := []DocumentResult{c.verify(u.String(), document)}
	if wholeOrigin {
		index, err := skill.ParseIndex(document)
		if err == nil {
			results = append(results, c.checkDescriptors(ctx, index)...)
		} else if results[0].Verified { // a descriptor, where the index belongs
			results[0].Result = failed(ValidationError, "%v", err)
		}
	}
	return results, context.Cause(ctx)
}

// checkDescriptors passes over entries on other origins, which have already failed the index.
func (c *checker) checkDescriptors(ctx context.Context, index *skill.Index) []DocumentResult {
	entries := slices.DeleteFunc(index.Skills, func(e skill.Entry) bool { return onOrigin(c.origin, e.DescriptorURL) != nil })
	results := make([]DocumentResult, len(entries))
	var group errgroup.Group
	group.SetLimit(parallelFetches)
	for i, entry := range entries {
		group.Go(func() error {
			results[i] = c.checkDescriptor(ctx, entry)
			return nil
		})
	}
	_ = group.Wait() // failures are results
	return results
}

func (c *checker) checkDescriptor(ctx context.Context, entry skill.Entry) DocumentResult {
	// A stranger wrote this URL, and it will be printed.
	source := strings.Trim(strconv.QuoteToASCII(entry.DescriptorURL), `"`)
	// The limit on a descriptor counts compact JSON; this leaves room for indentation.
	document, err := c.get(ctx, entry.DescriptorURL, 8*skill.MaxDescriptorSize)
	if err != nil {
		reason := reasonFor(err)
		return DocumentResult{
			Source:  source,
			Result:  failed(reason, "%v", err),
			Skipped: reason == AuthRequired && c.token == "" && entry.Access != skill.Public,
		}
	}
	result := c.verify(source, document)
	if !result.Verified {
		return result
	}
	// A valid proof on some other document says nothing about this entry.
	if d, err := skill.ParseDescriptor(document); err != nil || d.ID != entry.ID {
		result.Result = failed(ValidationError, "the document is not the descriptor of %q", entry.ID)
	}
	return result
}
