// Package compat holds this checkout to earlier releases: what they stored opens whole, and programs
// written against their documented API compile.
//
// Each testdata/COMMIT.zip was written by the binary of that commit, and is never written again. To add one:
//
//	go test ./internal/test/compat -run TestRecording -from BINARY -save testdata/COMMIT.zip
package compat
