package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/call"
)

const (
	// maxLine is well above the largest request, so that one which is too large is refused under its own id.
	maxLine = 4 * view.MaxCallRequest
	// closingTime is how long requests have to finish once the input has ended. Then they are cancelled.
	closingTime = time.Second
)

// ServeStdio serves one client, a message a line, and returns nil once in or ctx ends.
func (s *Server) ServeStdio(ctx context.Context, tools Tools, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	c := &stdioClient{server: s, tools: tools, out: bufio.NewWriter(out)}
	defer c.work.Wait()
	defer cancel()
	lines := make(chan []byte)
	var readErr error
	go func() { // nothing can interrupt a read, so nothing waits for this
		defer close(lines)
		readErr = readLines(ctx, in, lines)
	}()
	for {
		select {
		case line, open := <-lines:
			if !open {
				defer time.AfterFunc(closingTime, cancel).Stop()
				c.requests.Wait()
				return readErr
			}
			c.receive(ctx, line)
		case <-ctx.Done():
			c.requests.Wait()
			return nil
		}
	}
}

// readLines sends nil for a line that is too long.
func readLines(ctx context.Context, in io.Reader, lines chan<- []byte) error {
	reader := bufio.NewReaderSize(in, 64<<10)
	for {
		line, err := readLine(reader)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case lines <- line:
		case <-ctx.Done():
			return nil
		}
	}
}

func readLine(r *bufio.Reader) ([]byte, error) {
	line := []byte{}
	for more := true; more; {
		var part []byte
		var err error
		if part, more, err = r.ReadLine(); err != nil {
			return nil, err
		}
		if line != nil && len(line)+len(part) <= maxLine {
			line = append(line, part...)
		} else {
			line = nil
		}
	}
	return line, nil
}

type stdioClient struct {
	server   *Server
	tools    Tools
	requests sync.WaitGroup
	work     sync.WaitGroup // what lasts as long as the client
	watching sync.Once

	writing sync.Mutex
	out     *bufio.Writer
}

func (c *stdioClient) receive(ctx context.Context, line []byte) {
	if line == nil {
		m := unreadable(codeInvalidRequest, "%v", call.Refuse(call.TooLarge, "the request is past the limit of %d MiB", call.MaxArguments>>20))
		c.send(m.withError(m.fault))
		return
	}
	if len(bytes.TrimSpace(line)) == 0 {
		return
	}
	x := exchange{tools: c.tools, client: "stdio", notify: c.send}
	messages, isBatch := readMessages(line)
	if isBatch {
		c.requests.Go(func() { c.send(c.server.answerBatch(ctx, messages, x)) })
		return
	}
	x.message = messages[0]
	if x.Method == "notifications/initialized" {
		c.watching.Do(func() { c.watch(ctx) })
	}
	running, end := c.server.begin(ctx, x)
	if !x.wantsAnswer() {
		return
	}
	c.requests.Go(func() {
		defer end()
		text, _ := c.server.answer(running, x)
		if cancelled := running.Err() != nil && ctx.Err() == nil; !cancelled { // the client wants no answer to those
			c.send(text)
		}
	})
}

// watch returns once any change would be noticed, so that none falls between it and the client's first list.
func (c *stdioClient) watch(ctx context.Context) {
	begun := make(chan struct{})
	markBegun := sync.OnceFunc(func() { close(begun) })
	c.work.Go(func() {
		defer markBegun()
		Watch(ctx, c.tools, markBegun, c.send)
	})
	<-begun
}

// send drops the error of a write. A client that has gone closes our input too.
func (c *stdioClient) send(text Text) {
	if text == nil {
		return
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	for _, piece := range text {
		_, _ = c.out.Write(piece)
	}
	_ = c.out.WriteByte('\n')
	_ = c.out.Flush()
}
