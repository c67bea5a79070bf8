# The ID of its sandbox.
terraform import sandbox_timebox.lab sbx-7f3a9c21d04e58b6
