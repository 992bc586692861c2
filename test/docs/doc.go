// Package docs tests the manual: the Markdown files at the module's root and in docs.
//
// A fenced block's language says what is checked. Go must be quoted, in order, from a file of examples; comments and spacing may
// differ, and lines may be left out. A block of sh, or with no language, holds commands: the flags of verbena must parse, and
// tests that go test names must exist. With VERBENA_TEST_SLOW, those that need only this machine are run too. A block of text
// that directly follows them must be part of their output, but for its numbers. Other languages are not checked.
package docs
