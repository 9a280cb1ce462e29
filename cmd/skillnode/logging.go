package main

import (
	"io"
	"log"
	"log/slog"

	golog "github.com/ipfs/go-log/v2"
	"github.com/libp2p/go-libp2p/gologshim"
	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/terminal"
)

// silenceLibraries turns off the process-wide loggers of libp2p, Kademlia and
// QUIC. They call a peer's ordinary behaviour an error, and quote it unescaped.
func silenceLibraries() {
	gologshim.SetDefaultHandler(slog.DiscardHandler)
	golog.SetAllLoggers(golog.LevelFatal)
	log.SetOutput(io.Discard)
}

type logOptions struct{ level, format string }

func (o *logOptions) define(cmd *cobra.Command) {
	choiceFlag(cmd, &o.level, []string{"debug", "info", "warn", "error"}, "log-level", "warn", "the least `LEVEL` to log")
	choiceFlag(cmd, &o.format, []string{"text", "json"}, "log-format", "text", "the `FORMAT` of logs")
}

func (o logOptions) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	must(level.UnmarshalText([]byte(o.level)))
	options := &slog.HandlerOptions{Level: level}
	w = terminal.JSONWriter(w) // slog's text quotes as JSON does, and both let some controls through
	if o.format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
