// Package kubetests runs the back-end suite and the provider itself on a real cluster. Run it with `make test-kubernetes`.
package kubetests
