package install

import (
	"encoding/json"
	"fmt"
	"strings"
)

// codexTimeoutS is above a capture's default limit. Codex would give up after 300 s.
const codexTimeoutS = 3600

// Client is a coding agent.
type Client struct {
	Name, Title string
	// UserSkills lies below the home folder, and ProjectSkills below a project's root.
	UserSkills, ProjectSkills string
	// Configuration says how to register the program at that path.
	Configuration func(program string, forProject bool) string
}

// Clients lists the agents that install knows.
var Clients = []Client{
	{"claude", "Claude Code", ".claude/skills", ".claude/skills", func(program string, forProject bool) string {
		return fmt.Sprintf("run\n\n    claude mcp add --scope %s gpudiag -- %s", either(forProject, "project", "user"), shellWord(program))
	}},
	{"codex", "Codex", ".agents/skills", ".agents/skills", func(program string, forProject bool) string {
		// Codex passes a server only the variables that are named here.
		return fmt.Sprintf("add to %s\n\n    [mcp_servers.gpudiag]\n    command = %s\n    tool_timeout_sec = %d\n    env_vars = [%s]",
			either(forProject, ".codex/config.toml", "~/.codex/config.toml"), quoted(program), codexTimeoutS,
			`"CUDA_HOME", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "FIB_DATASET_PATH"`)
	}},
	{"cursor", "Cursor", ".cursor/skills", ".cursor/skills", func(program string, forProject bool) string {
		return fmt.Sprintf("add to %s\n\n    {\"mcpServers\": {\"gpudiag\": {\"command\": %s}}}", either(forProject, ".cursor/mcp.json", "~/.cursor/mcp.json"), quoted(program))
	}},
	{"vscode", "VS Code", ".copilot/skills", ".github/skills", func(program string, forProject bool) string {
		return fmt.Sprintf("add to %s\n\n    {\"servers\": {\"gpudiag\": {\"type\": \"stdio\", \"command\": %s}}}",
			either(forProject, ".vscode/mcp.json", `the file that "MCP: Open User Configuration" opens`), quoted(program))
	}},
}

// SkillsFolder has forward slashes.
func (c Client) SkillsFolder(forProject bool) string {
	return either(forProject, c.ProjectSkills, c.UserSkills)
}

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

// quoted is a string of JSON, and of TOML too.
func quoted(text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return string(encoded)
}

// shellWord uses double quotes for a Windows path, whose shells do not all know single ones.
func shellWord(path string) string {
	switch {
	case !strings.ContainsAny(path, " \t\n'\"\\$`&|;<>()*?[]{}#~!"):
		return path
	case len(path) > 2 && path[1:3] == `:\`:
		return `"` + path + `"`
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
