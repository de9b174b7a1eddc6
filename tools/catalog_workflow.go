package tools

var workflowTools = []tool{bisectCommand}
