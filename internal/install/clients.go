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
	Name  string
	Title string
	// UserSkills lies below the home folder, and ProjectSkills below a project's root.
	UserSkills    string
	ProjectSkills string
	// Configuration says how to register the program at that path.
	Configuration func(program string, forProject bool) string
}

// Clients lists the agents that install knows.
var Clients = []Client{
	{
		Name:          "claude",
		Title:         "Claude Code",
		UserSkills:    ".claude/skills",
		ProjectSkills: ".claude/skills",
		Configuration: claudeConfiguration,
	},
	{
		Name:          "codex",
		Title:         "Codex",
		UserSkills:    ".agents/skills",
		ProjectSkills: ".agents/skills",
		Configuration: codexConfiguration,
	},
	{
		Name:          "cursor",
		Title:         "Cursor",
		UserSkills:    ".cursor/skills",
		ProjectSkills: ".cursor/skills",
		Configuration: cursorConfiguration,
	},
	{
		Name:          "vscode",
		Title:         "VS Code",
		UserSkills:    ".copilot/skills",
		ProjectSkills: ".github/skills",
		Configuration: vsCodeConfiguration,
	},
}

// SkillsFolder has forward slashes.
func (c Client) SkillsFolder(forProject bool) string {
	if forProject {
		return c.ProjectSkills
	}
	return c.UserSkills
}

func claudeConfiguration(program string, forProject bool) string {
	const instructions = `run

    claude mcp add --scope %s gpudiag -- %s`
	scope := "user"
	if forProject {
		scope = "project"
	}
	return fmt.Sprintf(instructions, scope, shellWord(program))
}

func codexConfiguration(program string, forProject bool) string {
	// Codex passes a server only the variables that env_vars names.
	const instructions = `add to %s

    [mcp_servers.gpudiag]
    command = %s
    tool_timeout_sec = %d
    env_vars = ["CUDA_HOME", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "FIB_DATASET_PATH"]`
	file := "~/.codex/config.toml"
	if forProject {
		file = ".codex/config.toml"
	}
	return fmt.Sprintf(instructions, file, jsonString(program), codexTimeoutS)
}

func cursorConfiguration(program string, forProject bool) string {
	const instructions = `add to %s

    {"mcpServers": {"gpudiag": {"command": %s}}}`
	file := "~/.cursor/mcp.json"
	if forProject {
		file = ".cursor/mcp.json"
	}
	return fmt.Sprintf(instructions, file, jsonString(program))
}

func vsCodeConfiguration(program string, forProject bool) string {
	const instructions = `add to %s

    {"servers": {"gpudiag": {"type": "stdio", "command": %s}}}`
	file := `the file that "MCP: Open User Configuration" opens`
	if forProject {
		file = ".vscode/mcp.json"
	}
	return fmt.Sprintf(instructions, file, jsonString(program))
}

// jsonString is valid in TOML too.
func jsonString(text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return string(encoded)
}

// shellWord uses double quotes for a Windows path, since not every shell there knows single ones.
func shellWord(path string) string {
	const special = " \t\n'\"\\$`&|;<>()*?[]{}#~!"
	if !strings.ContainsAny(path, special) {
		return path
	}
	if hasDriveLetter := strings.HasPrefix(path[1:], `:\`); hasDriveLetter {
		return `"` + path + `"`
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
