resource "sandbox_workspace" "app" {
  name          = "app"
  expires_after = "14d"
  retain        = true
}

# Its successors find the clone and the installed packages in place.
resource "sandbox" "task" {
  image        = "node:22"
  network      = "bridge"
  workspace_id = sandbox_workspace.app.id
  source       = { git_repository = "https://example.com/team/app.git", git_ref = "main" }
  setup        = ["npm ci"]
}

resource "sandbox_export" "work" {
  sandbox_id = sandbox.task.id
  path       = "/workspace"
  when       = "destroy"
  git        = { repository = "https://example.com/team/app.git", branch = "task/fix-login" }
}
