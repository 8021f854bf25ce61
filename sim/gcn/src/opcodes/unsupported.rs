//! Names of instructions that the simulator does not execute, for its error message.

use crate::Processor;
use crate::decode::Format;

pub fn name(processor: Processor, format: Format, code: u32) -> Option<&'static str> {
    let table = match format {
        Format::Sop1 => SOP1,
        Format::Sop2 => SOP2,
        Format::Sopc => SOPC,
        Format::Sopk => SOPK,
        Format::Sopp => SOPP,
        Format::Smem => SMEM,
        Format::Vop => VOP,
        Format::Ds => DS,
        Format::Mubuf => MUBUF,
        Format::Mtbuf => MTBUF,
        Format::Mimg => MIMG,
        _ => return None,
    };
    let own = match (processor, format) {
        (Processor::Gfx90a, Format::Vop) => VOP_GFX90A,
        (Processor::Gfx942, Format::Vop) => VOP_GFX942,
        (Processor::Gfx942, Format::Ds) => DS_GFX942,
        _ => "",
    };
    let mut entries = (own.split_whitespace().chain(table.split_whitespace()))
        .filter_map(|entry| entry.split_once(':'));
    entries
        .find(|entry| entry.0.parse() == Ok(code))
        .map(|entry| entry.1)
}

const SOP1: &str = "
    6:s_wqm_b32 7:s_wqm_b64 31:s_rfe_b64 40:s_quadmask_b32 41:s_quadmask_b64 46:s_cbranch_join
    50:s_set_gpr_idx_idx 53:s_andn1_wrexec_b64 54:s_andn2_wrexec_b64 55:s_bitreplicate_b64_b32";

const SOP2: &str = "
    41:s_cbranch_g_fork 43:s_rfe_restore_b64";

const SOPC: &str = "
    16:s_setvskip";

const SOPK: &str = "
    16:s_cbranch_i_fork";

const SOPP: &str = "
    11:s_setkill 13:s_sethalt 17:s_sendmsghalt 20:s_incperflevel 21:s_decperflevel 22:s_ttracedata
    23:s_cbranch_cdbgsys 24:s_cbranch_cdbguser 25:s_cbranch_cdbgsys_or_user
    26:s_cbranch_cdbgsys_and_user 27:s_endpgm_saved 29:s_set_gpr_idx_mode
    30:s_endpgm_ordered_ps_done";

const SMEM: &str = "
    5:s_scratch_load_dword 6:s_scratch_load_dwordx2 7:s_scratch_load_dwordx4 8:s_buffer_load_dword
    9:s_buffer_load_dwordx2 10:s_buffer_load_dwordx4 11:s_buffer_load_dwordx8
    12:s_buffer_load_dwordx16 16:s_store_dword 17:s_store_dwordx2 18:s_store_dwordx4
    21:s_scratch_store_dword 22:s_scratch_store_dwordx2 23:s_scratch_store_dwordx4
    24:s_buffer_store_dword 25:s_buffer_store_dwordx2 26:s_buffer_store_dwordx4 38:s_atc_probe
    39:s_atc_probe_buffer 40:s_dcache_discard 41:s_dcache_discard_x2 64:s_buffer_atomic_swap
    65:s_buffer_atomic_cmpswap 66:s_buffer_atomic_add 67:s_buffer_atomic_sub
    68:s_buffer_atomic_smin 69:s_buffer_atomic_umin 70:s_buffer_atomic_smax
    71:s_buffer_atomic_umax 72:s_buffer_atomic_and 73:s_buffer_atomic_or 74:s_buffer_atomic_xor
    75:s_buffer_atomic_inc 76:s_buffer_atomic_dec 96:s_buffer_atomic_swap_x2
    97:s_buffer_atomic_cmpswap_x2 98:s_buffer_atomic_add_x2 99:s_buffer_atomic_sub_x2
    100:s_buffer_atomic_smin_x2 101:s_buffer_atomic_umin_x2 102:s_buffer_atomic_smax_x2
    103:s_buffer_atomic_umax_x2 104:s_buffer_atomic_and_x2 105:s_buffer_atomic_or_x2
    106:s_buffer_atomic_xor_x2 107:s_buffer_atomic_inc_x2 108:s_buffer_atomic_dec_x2
    128:s_atomic_swap 129:s_atomic_cmpswap 130:s_atomic_add 131:s_atomic_sub 132:s_atomic_smin
    133:s_atomic_umin 134:s_atomic_smax 135:s_atomic_umax 136:s_atomic_and 137:s_atomic_or
    138:s_atomic_xor 139:s_atomic_inc 140:s_atomic_dec 160:s_atomic_swap_x2
    161:s_atomic_cmpswap_x2 162:s_atomic_add_x2 163:s_atomic_sub_x2 164:s_atomic_smin_x2
    165:s_atomic_umin_x2 166:s_atomic_smax_x2 167:s_atomic_umax_x2 168:s_atomic_and_x2
    169:s_atomic_or_x2 170:s_atomic_xor_x2 171:s_atomic_inc_x2 172:s_atomic_dec_x2";

const VOP: &str = "
    316:v_pk_fmac_f16 373:v_clrexcp 375:v_screen_partition_4se_b32 395:v_exp_legacy_f32
    396:v_log_legacy_f32 397:v_cvt_norm_i16_f16 398:v_cvt_norm_u16_f16 452:v_cubeid_f32
    453:v_cubesc_f32 454:v_cubetc_f32 455:v_cubema_f32 461:v_lerp_u8 477:v_cvt_pk_u8_f32
    484:v_msad_u8 485:v_qsad_pk_u16_u8 486:v_mqsad_pk_u16_u8 487:v_mqsad_u32_u8
    496:v_cvt_pkaccum_u8_f32 660:v_cvt_pknorm_i16_f32 661:v_cvt_pknorm_u16_f32
    665:v_cvt_pknorm_i16_f16 666:v_cvt_pknorm_u16_f16";

const VOP_GFX90A: &str = "
    960:v_mfma_f32_32x32x1f32
    961:v_mfma_f32_16x16x1f32 962:v_mfma_f32_4x4x1f32 964:v_mfma_f32_32x32x2f32
    965:v_mfma_f32_16x16x4f32 968:v_mfma_f32_32x32x4f16 969:v_mfma_f32_16x16x4f16
    970:v_mfma_f32_4x4x4f16 972:v_mfma_f32_32x32x8f16 973:v_mfma_f32_16x16x16f16
    976:v_mfma_i32_32x32x4i8 977:v_mfma_i32_16x16x4i8 978:v_mfma_i32_4x4x4i8
    980:v_mfma_i32_32x32x8i8 981:v_mfma_i32_16x16x16i8 995:v_mfma_f32_32x32x4bf16_1k
    996:v_mfma_f32_16x16x4bf16_1k 997:v_mfma_f32_4x4x4bf16_1k 998:v_mfma_f32_32x32x8bf16_1k
    999:v_mfma_f32_16x16x16bf16_1k 1000:v_mfma_f32_32x32x2bf16 1001:v_mfma_f32_16x16x2bf16
    1003:v_mfma_f32_4x4x2bf16 1004:v_mfma_f32_32x32x4bf16 1005:v_mfma_f32_16x16x8bf16
    1006:v_mfma_f64_16x16x4f64 1007:v_mfma_f64_4x4x4f64";

const VOP_GFX942: &str = "
    404:v_cvt_f32_fp8 405:v_cvt_f32_bf8 406:v_cvt_pk_f32_fp8 407:v_cvt_pk_f32_bf8
    674:v_cvt_pk_fp8_f32 675:v_cvt_pk_bf8_f32 676:v_cvt_sr_fp8_f32 677:v_cvt_sr_bf8_f32
    958:v_mfma_f32_16x16x8_xf32 959:v_mfma_f32_32x32x4_xf32 960:v_mfma_f32_32x32x1_2b_f32
    961:v_mfma_f32_16x16x1_4b_f32 962:v_mfma_f32_4x4x1_16b_f32 964:v_mfma_f32_32x32x2_f32
    965:v_mfma_f32_16x16x4_f32 968:v_mfma_f32_32x32x4_2b_f16 969:v_mfma_f32_16x16x4_4b_f16
    970:v_mfma_f32_4x4x4_16b_f16 972:v_mfma_f32_32x32x8_f16 973:v_mfma_f32_16x16x16_f16
    976:v_mfma_i32_32x32x4_2b_i8 977:v_mfma_i32_16x16x4_4b_i8 978:v_mfma_i32_4x4x4_16b_i8
    982:v_mfma_i32_32x32x16_i8 983:v_mfma_i32_16x16x32_i8 989:v_mfma_f32_32x32x4_2b_bf16
    990:v_mfma_f32_16x16x4_4b_bf16 991:v_mfma_f32_4x4x4_16b_bf16 992:v_mfma_f32_32x32x8_bf16
    993:v_mfma_f32_16x16x16_bf16 994:v_smfmac_f32_16x16x32_f16 996:v_smfmac_f32_32x32x16_f16
    998:v_smfmac_f32_16x16x32_bf16 1000:v_smfmac_f32_32x32x16_bf16 1002:v_smfmac_i32_16x16x64_i8
    1004:v_smfmac_i32_32x32x32_i8 1006:v_mfma_f64_16x16x4_f64 1007:v_mfma_f64_4x4x4_4b_f64
    1008:v_mfma_f32_16x16x32_bf8_bf8 1009:v_mfma_f32_16x16x32_bf8_fp8
    1010:v_mfma_f32_16x16x32_fp8_bf8 1011:v_mfma_f32_16x16x32_fp8_fp8
    1012:v_mfma_f32_32x32x16_bf8_bf8 1013:v_mfma_f32_32x32x16_bf8_fp8
    1014:v_mfma_f32_32x32x16_fp8_bf8 1015:v_mfma_f32_32x32x16_fp8_fp8
    1016:v_smfmac_f32_16x16x64_bf8_bf8 1017:v_smfmac_f32_16x16x64_bf8_fp8
    1018:v_smfmac_f32_16x16x64_fp8_bf8 1019:v_smfmac_f32_16x16x64_fp8_fp8
    1020:v_smfmac_f32_32x32x32_bf8_bf8 1021:v_smfmac_f32_32x32x32_bf8_fp8
    1022:v_smfmac_f32_32x32x32_fp8_bf8 1023:v_smfmac_f32_32x32x32_fp8_fp8";

const DS_GFX942: &str = "
    23:ds_pk_add_f16 24:ds_pk_add_bf16 183:ds_pk_add_rtn_f16 184:ds_pk_add_rtn_bf16";

const DS: &str = "
    29:ds_write_addtid_b32 46:ds_wrxchg2_rtn_b32 47:ds_wrxchg2st64_rtn_b32 52:ds_wrap_rtn_b32
    110:ds_wrxchg2_rtn_b64 111:ds_wrxchg2st64_rtn_b64 126:ds_condxchg32_rtn_b64";

const MUBUF: &str = "
    0:buffer_load_format_x 1:buffer_load_format_xy 2:buffer_load_format_xyz
    3:buffer_load_format_xyzw 4:buffer_store_format_x 5:buffer_store_format_xy
    6:buffer_store_format_xyz 7:buffer_store_format_xyzw 8:buffer_load_format_d16_x
    9:buffer_load_format_d16_xy 10:buffer_load_format_d16_xyz 11:buffer_load_format_d16_xyzw
    12:buffer_store_format_d16_x 13:buffer_store_format_d16_xy 14:buffer_store_format_d16_xyz
    15:buffer_store_format_d16_xyzw 38:buffer_load_format_d16_hi_x 39:buffer_store_format_d16_hi_x";

const MTBUF: &str = "
    0:tbuffer_load_format_x 1:tbuffer_load_format_xy 2:tbuffer_load_format_xyz
    3:tbuffer_load_format_xyzw 4:tbuffer_store_format_x 5:tbuffer_store_format_xy
    6:tbuffer_store_format_xyz 7:tbuffer_store_format_xyzw 8:tbuffer_load_format_d16_x
    9:tbuffer_load_format_d16_xy 10:tbuffer_load_format_d16_xyz 11:tbuffer_load_format_d16_xyzw
    12:tbuffer_store_format_d16_x 13:tbuffer_store_format_d16_xy 14:tbuffer_store_format_d16_xyz
    15:tbuffer_store_format_d16_xyzw";

const MIMG: &str = "
    0:image_load 1:image_load_mip 2:image_load_pck 3:image_load_pck_sgn 4:image_load_mip_pck
    5:image_load_mip_pck_sgn 8:image_store 9:image_store_mip 10:image_store_pck
    11:image_store_mip_pck 14:image_get_resinfo 16:image_atomic_swap 17:image_atomic_cmpswap
    18:image_atomic_add 19:image_atomic_sub 20:image_atomic_smin 21:image_atomic_umin
    22:image_atomic_smax 23:image_atomic_umax 24:image_atomic_and 25:image_atomic_or
    26:image_atomic_xor 27:image_atomic_inc 28:image_atomic_dec 32:image_sample";
