// Commands behind `paraph run`. What rules can test is listed in docs/run.md.

@id("developers-run-programs")
permit (principal, action == Action::"run_program", resource)
when { context.requester in Role::"developer" };

@id("requester-signs-programs")
@because("A command runs only after you have signed it")
@because_fa("فرمان فقط پس از امضای شما اجرا می‌شود")
@because_fr("Une commande ne s’exécute qu’après votre signature")
@because_tr("Bir komut ancak siz imzaladıktan sonra çalışır")
@because_zh("指令須經您簽署後才會執行")
@approvers("requester") @expires("4h")
forbid (principal, action == Action::"run_program", resource);
