// Package compat holds this checkout to the first release, which its tests build
// from the repository's history: that release's files open, its nodes sync with
// ours, and programs written against its documented API compile.
package compat
