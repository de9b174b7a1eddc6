package tools

var workflowTools = []tool{bisectCommand, createHarness}
