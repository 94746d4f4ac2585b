@id("members-book")
@unattended
permit (principal, action in [Action::"create_booking", Action::"cancel_booking"], resource)
when { context.requester in Role::"member" };

@id("booking-from-words")
@because("An agent or a sentence may have been misread")
@confirm
forbid (principal, action in [Action::"create_booking", Action::"cancel_booking"], resource)
unless { context.typed };

@id("long-booking")
@because("Bookings of three hours or more need a manager")
@confirm @approvers("manager") @expires("24h")
forbid (principal, action == Action::"create_booking", resource)
when { context.intent.duration_minutes >= 180 };

@id("own-booking")
@because("Only its owner or a manager cancels a booking")
forbid (principal, action == Action::"cancel_booking", resource)
unless { context.facts.owner == context.requester.id || context.requester in Role::"manager" };

@id("flagged-booking")
@because("The request asks to get round the controls")
forbid (principal, action in [Action::"create_booking", Action::"cancel_booking"], resource)
when { context.flagged };
