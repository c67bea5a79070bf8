// Package git moves code into and out of a sandbox with the host's git program,
// so that credentials stay on the host and the image needs no git.
//
// A sandbox's .git is data, never a repository: configuration, hooks and
// alternates in it would act as the host's user. [Capture] spools the sandbox's
// bytes to one file. [Work.Inspect] copies only objects, refs, the index and rule
// files to a repository of its own, and checks them. Objects that were checked before come
// from a mirror, and paths that were ignored before stay unread while they still are.
// The sandbox's configuration
// is parsed, and a few flags from it are passed on. Commands that read that data
// run with no user configuration. Commands that reach a remote need
// it for credentials, and never have a work tree.
package git
