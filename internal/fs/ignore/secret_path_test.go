package ignore

import "testing"

func TestIsSecretName(t *testing.T) {
	for path, want := range map[string]bool{
		".env": true, "app/.ENV": true, ".env.bak": true, ".ssh/": true, "home/.ssh/anything": true, ".aws/credentials": true,
		"main.go": false, "build/": false, ".env.example": false, "credentials/readme": false,
	} {
		if got := IsSecretName(path); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}
