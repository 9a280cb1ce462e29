// Package embedding keeps a vector for the text of each skill, from an OpenAI-compatible API.
package embedding
