// Package s3 exports to an object store.
//
// An export is one object, so completing its upload is the one step that publishes it. The object's metadata has an
// ID, and the manifest, which is stored before that step, has the ID in its name. So the two cannot disagree.
//
// Each upload is noted beside the manifests before it has any part. A writer aborts all the other noted uploads, then
// looks at what it would replace, and then completes its own on condition that this is still there. Of two writers
// one sees the other's note, and so either stops that one or sees its object, even in a store that ignores conditions.
package s3
