// Who may book, and who is asked. docs/booking.md lists the facts that a rule can read.

@id("members-book")
@unattended
permit (
    principal,
    action in [
        Action::"create_booking", Action::"change_booking", Action::"cancel_booking", Action::"find_availability"
    ],
    resource
)
when { context.requester in Role::"member" || context.requester in Role::"visitor" };

@id("managers-tidy-up")
@unattended
permit (principal, action in [Action::"change_booking", Action::"cancel_booking"], resource)
when { context.requester in Role::"manager" };

@id("booking-from-words")
@because("An agent or a sentence may have been misread")
@because_fa("ممکن است عامل یا جمله اشتباه فهمیده شده باشد")
@because_fr("Un agent ou une phrase a pu être mal compris")
@because_tr("Bir ajan ya da cümle yanlış anlaşılmış olabilir")
@because_zh("代理或句子可能被誤解")
@confirm @standing("7d")
forbid (principal, action in [Action::"create_booking", Action::"change_booking", Action::"cancel_booking"], resource)
unless { context.typed };

@id("long-booking")
@because("Bookings of three hours or more need a manager")
@because_fa("رزرو سه‌ساعته یا بیشتر به تأیید مدیر نیاز دارد")
@because_fr("Une réservation de trois heures ou plus demande un responsable")
@because_tr("Üç saat ve üzeri rezervasyonlar yönetici onayı ister")
@because_zh("三小時以上的預約需要主管核准")
@confirm @approvers("manager") @expires("24h")
forbid (principal, action == Action::"create_booking", resource)
when { context.intent.duration_minutes >= 180 };

@id("long-booking-moved")
@because("Bookings of three hours or more need a manager")
@because_fa("رزرو سه‌ساعته یا بیشتر به تأیید مدیر نیاز دارد")
@because_fr("Une réservation de trois heures ou plus demande un responsable")
@because_tr("Üç saat ve üzeri rezervasyonlar yönetici onayı ister")
@because_zh("三小時以上的預約需要主管核准")
@confirm @approvers("manager") @expires("24h")
forbid (principal, action == Action::"change_booking", resource)
when { context.facts.new_slot && context.facts.duration_minutes >= 180 };

@id("series-with-clashes")
@because("Some dates of the series cannot be booked")
@because_fa("برخی از نوبت‌ها قابل رزرو نیستند")
@because_fr("Certaines dates de la série ne sont pas réservables")
@because_tr("Serinin bazı tarihleri ayırtılamıyor")
@because_zh("系列中有些日期無法預約")
@confirm
forbid (principal, action == Action::"create_booking", resource)
when { context.facts.clashes > 0 };

@id("restricted-resource")
@because("A manager decides who else may use a restricted resource")
@because_fa("استفادهٔ دیگران از منبع محدودشده با مدیر است")
@because_fr("Un responsable décide qui d’autre peut utiliser une ressource restreinte")
@because_tr("Kısıtlı bir kaynağı başka kimin kullanacağına yönetici karar verir")
@because_zh("其他人能否使用受限資源由主管決定")
@approvers("manager") @expires("24h")
forbid (principal, action in [Action::"create_booking", Action::"change_booking"], resource)
when { context.facts.new_slot && context.facts.restricted };

// To give everyone a quota, take out the test of the role.
@id("weekly-quota")
@because("Visitors book up to eight hours a week without a manager")
@because_fa("مهمانان بدون تأیید مدیر تا هشت ساعت در هفته رزرو می‌کنند")
@because_fr("Sans responsable, un visiteur réserve au plus huit heures par semaine")
@because_tr("Ziyaretçiler yönetici onayı olmadan haftada en çok sekiz saat ayırtır")
@because_zh("訪客每週超過八小時須經主管核准")
@approvers("manager") @expires("24h")
forbid (principal, action in [Action::"create_booking", Action::"change_booking"], resource)
when { context.requester in Role::"visitor" && context.facts.new_slot && context.facts.week_minutes > 480 };

@id("own-booking")
@because("Only its owner or a manager cancels a booking")
@because_fa("فقط صاحب رزرو یا مدیر آن را لغو می‌کند")
@because_fr("Seul son titulaire ou un responsable annule une réservation")
@because_tr("Rezervasyonu yalnızca sahibi ya da bir yönetici iptal eder")
@because_zh("只有預約者本人或主管能取消預約")
forbid (principal, action == Action::"cancel_booking", resource)
unless { context.facts.owner == context.requester.id || context.requester in Role::"manager" };

@id("own-booking-changed")
@because("Only its owner or a manager changes a booking")
@because_fa("فقط صاحب رزرو یا مدیر آن را تغییر می‌دهد")
@because_fr("Seul son titulaire ou un responsable modifie une réservation")
@because_tr("Rezervasyonu yalnızca sahibi ya da bir yönetici değiştirir")
@because_zh("只有預約者本人或主管能更改預約")
forbid (principal, action == Action::"change_booking", resource)
unless { context.facts.owner == context.requester.id || context.requester in Role::"manager" };

@id("flagged-booking")
@because("The request asks to get round the controls")
@because_fa("درخواست می‌خواهد کنترل‌ها دور زده شود")
@because_fr("La demande cherche à contourner les contrôles")
@because_tr("Talep, denetimlerin aşılmasını istiyor")
@because_zh("這個請求要求繞過管控")
forbid (principal, action in [Action::"create_booking", Action::"change_booking", Action::"cancel_booking"], resource)
when { context.flagged };
