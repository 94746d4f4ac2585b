@id("members-refund") @unattended
permit (principal, action == Action::"refund", resource) when { context.requester in Role::"member" };

@id("large") @approvers("manager") @standing("7d")
forbid (principal, action == Action::"refund", resource) when { context.intent.amount >= 100 };

@id("huge") @approvers("manager") @quorum("2")
forbid (principal, action == Action::"refund", resource) when { context.intent.amount >= 1000 };

@id("never")
forbid (principal, action == Action::"refund", resource) when { context.intent.amount > 5000 };

@id("audited") @approvers("auditor")
forbid (principal, action == Action::"refund", resource) when { context.intent.order == "audited" };

@id("urgent") @approvers("manager") @countersign("manager")
forbid (principal, action == Action::"refund", resource) when { context.intent.order == "urgent" };

@id("unclear") @confirm
forbid (principal, action == Action::"refund", resource) when { context.intent.order like "unclear*" };
