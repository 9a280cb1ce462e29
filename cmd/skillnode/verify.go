package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/trust/proof"
)

func newVerify() *cobra.Command {
	var options proof.CheckOptions
	cmd := &cobra.Command{
		Use:   "verify URL|FILE",
		Short: "Check the proofs on edition 1.0 documents",
		Long: `Check the proof on an edition 1.0 descriptor or index. Given an origin, check its
index and each of its descriptors. The exit status is 1 unless all is verified.`,
		Example: `  skillnode verify https://skills.example.com
  skillnode verify descriptor.json --keys fayid.json --at 2030-01-31T12:00:00Z`,
		Args: exactlyOne("a URL or a file"),
		RunE: action(func(ctx context.Context, in *invocation) error {
			report, err := proof.Check(ctx, in.args[0], options)
			if err != nil {
				return err
			}
			var lines []string
			for _, doc := range report.Documents {
				lines = append(lines, verdict(doc))
			}
			if err := in.result(report, lines...); err != nil || report.Verified {
				return err
			}
			return errReported
		}),
	}
	cmd.Flags().StringVar(&options.KeysFile, "keys", "", "the key document, as a `FILE` (default the origin's /.well-known/fayid)")
	parsedFlag(cmd, &options.At, parseTime, "at", "", "the `TIME` at which proofs must be valid (default now)")
	// Not SKILLNODE_TOKEN: that is set for one bridge, and verify is pointed at strangers.
	cmd.Flags().StringVar(&options.Token, "origin-token", "", "a `TOKEN` to send to the origin, for descriptors that are not public")
	jsonFlag(cmd)
	return cmd
}

func verdict(doc proof.DocumentResult) string {
	switch {
	case doc.Verified:
		return doc.Source + ": verified"
	case doc.Skipped:
		return doc.Source + ": skipped, since it is not public; pass --origin-token to check it"
	case doc.Detail == "":
		return fmt.Sprintf("%s: not verified: %s", doc.Source, doc.Reason)
	}
	return fmt.Sprintf("%s: not verified: %s: %s", doc.Source, doc.Reason, doc.Detail)
}
