// What Claude Code may do. The facts that rules can test are listed in docs/claude-code.md.

// A call that no rule below matches makes no run: Claude Code's own permissions decide it.
@id("claude-code-own-permissions")
@unattended
permit (principal, action in [Action::"run_command", Action::"use_tool"], resource);

@id("claude-code-push")
@because("A push needs your passkey")
@approvers("requester") @assurance("device") @expires("1h")
forbid (principal, action == Action::"run_command", resource)
when { context.facts.kinds.contains("push") };

@id("claude-code-publish")
@because("Publishing needs your passkey")
@approvers("requester") @assurance("device") @expires("1h")
forbid (principal, action == Action::"run_command", resource)
when { context.facts.kinds.contains("publish") };

@id("claude-code-delete")
@because("Deleting needs your passkey")
@approvers("requester") @assurance("device") @expires("1h")
forbid (principal, action == Action::"run_command", resource)
when { context.facts.kinds.contains("delete") };

@id("claude-code-infrastructure")
@because("Changing infrastructure needs your passkey")
@approvers("requester") @assurance("device") @expires("1h")
forbid (principal, action == Action::"run_command", resource)
when { context.facts.kinds.contains("infrastructure") };

@id("claude-code-unreadable")
@because("A command whose programs cannot be read beforehand needs your passkey")
@approvers("requester") @assurance("device") @expires("1h")
forbid (principal, action == Action::"run_command", resource)
when { context.facts.kinds.contains("unreadable") };

@id("claude-code-unbound-push")
@because("A card must name the remote, branch and commit. Run `git push REMOTE BRANCH` as a command of its own")
forbid (principal, action == Action::"run_command", resource)
when { context.facts.kinds.contains("unbound_push") };

@id("claude-code-workspace")
@because("Paraph's workspace and the hook's own files are closed to agents")
forbid (principal, action in [Action::"run_command", Action::"use_tool"], resource)
when { context.facts.kinds.contains("workspace") };

@id("claude-code-paraph")
@because("Only people run Paraph's commands. Ask the user to")
forbid (principal, action == Action::"run_command", resource)
when { context.facts.kinds.contains("paraph") };

@id("claude-code-hook-settings")
@because("Claude Code's settings hold this hook, so only the user changes them. Use the Read tool to see them")
forbid (principal, action in [Action::"run_command", Action::"use_tool"], resource)
when { context.facts.kinds.contains("hook_settings") };
