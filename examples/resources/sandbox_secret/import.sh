terraform import sandbox_secret.api sbx-7f3a9c21d04e58b6:API_KEY
