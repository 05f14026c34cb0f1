{# Sums losses and their weights, each with an unbounded exponent. Another pass has lifted them. #}
#import lib/order.wgsl, lib/real.wgsl, lib/wide.wgsl
alias Acc = Losses;
fn empty() -> Acc { return Acc(); }
fn loss_in(acc: Acc) -> Wide { return Wide(acc.loss, acc.loss_exponent); }
fn weight_in(acc: Acc) -> Wide { return Wide(acc.weight, acc.weight_exponent); }

fn merge(a: Acc, b: Acc) -> Acc {
    let loss = wide_add(loss_in(a), loss_in(b));
    let weight = wide_add(weight_in(a), weight_in(b));
    return Acc(loss.mantissa, weight.mantissa, loss.exponent, weight.exponent);
}

fn finish(acc: Acc, count: u32) -> Bits {
    return to_bits(narrow({{ "wide_divide(loss_in(acc), weight_in(acc))" if averages else "loss_in(acc)" }}));
}
